"""Sets up a Keystone in the working directory, and serves it on loopback.

Arguments: the catalog's URLs for Magnum, Nova and Heat.
Writes ready.json once it can be used.
"""
import getpass
import grp
import json
import os
import secrets
import sqlite3
import subprocess
import sys
import threading
from wsgiref import simple_server

here = os.getcwd()
catalog = dict(zip(("container-infra", "compute", "orchestration"), sys.argv[1:]))
del sys.argv[1:]  # Keystone would parse them


class Quiet(simple_server.WSGIRequestHandler):
    def log_message(self, *_):
        pass


simple_server.WSGIServer.request_queue_size = 128
server = simple_server.make_server("127.0.0.1", 0, None, handler_class=Quiet)
root = f"http://127.0.0.1:{server.server_port}"
url = root + "/v3"
admin_password = secrets.token_hex(16)

with open("keystone.conf", "w") as f:
    f.write(f"""
[DEFAULT]
use_stderr = true
[database]
connection = sqlite:///{here}/keystone.db
[fernet_tokens]
key_repository = {here}/tokens
[fernet_receipts]
key_repository = {here}/receipts
[credential]
key_repository = {here}/credentials
[cache]
enabled = true
backend = dogpile.cache.memory_pickle
[identity]
password_hash_rounds = 4
""")


def manage(*args):
    return subprocess.Popen(["/usr/bin/keystone-manage", "--config-file", here + "/keystone.conf", *args])


def finish(*commands):
    if any([command.wait() for command in commands]):
        sys.exit("keystone-manage failed")


sqlite3.connect("keystone.db").execute("pragma journal_mode=wal").connection.close()
finish(
    manage("db_sync"),
    manage("fernet_setup", "--keystone-user", getpass.getuser(), "--keystone-group", grp.getgrgid(os.getgid()).gr_name),
)
finish(manage(
    "bootstrap", "--bootstrap-password", admin_password, "--bootstrap-region-id", "RegionOne",
    "--bootstrap-public-url", url, "--bootstrap-internal-url", url, "--bootstrap-admin-url", url,
))

os.environ["OS_KEYSTONE_CONFIG_DIR"] = here
from keystone.server import wsgi
from keystoneauth1 import identity, session
from keystoneclient.v3 import client

server.set_app(wsgi.initialize_public_application())
threading.Thread(target=server.serve_forever, daemon=True).start()


def login(name, password):
    return client.Client(session=session.Session(identity.Password(
        url, username=name, password=password, project_name=name, user_domain_id="default", project_domain_id="default",
    )))


admin = login("admin", admin_password)
password, trustee_password = secrets.token_hex(16), secrets.token_hex(16)
domain = admin.domains.create("magnum")
admin.roles.grant(admin.roles.find(name="admin"), domain=domain,
                  user=admin.users.create("domain-admin", domain=domain, password=admin_password))
project = admin.projects.create("demo", "default")
user = admin.users.create("demo", domain="default", password=password)
admin.roles.grant(admin.roles.find(name="member"), user=user, project=project)
# Magnum reads a trustee's project from the end of its name.
trustee = admin.users.create("cluster_" + project.id, domain=domain, password=trustee_password)
for kind, endpoint in catalog.items():
    admin.endpoints.create(admin.services.create(kind, type=kind), endpoint, interface="public", region="RegionOne")

demo = login("demo", password)
trust = demo.trusts.create(trustee.id, user.id, role_names=["member"], project=project.id, impersonation=True)
credential = demo.application_credentials.create("sluice", user=user.id)

with open("ready.tmp", "w") as f:
    json.dump({
        "URL": root, "AdminPassword": admin_password, "TrusteeName": trustee.name, "TrusteeDomainID": domain.id,
        "Accounts": {
            "UserID": user.id, "Username": user.name, "Password": password,
            "ProjectID": project.id, "ProjectName": project.name,
            "CredentialID": credential.id, "CredentialName": credential.name, "CredentialSecret": credential.secret,
            "TrusteeID": trustee.id, "TrusteePassword": trustee_password, "TrustID": trust.id,
        },
    }, f)
os.rename("ready.tmp", "ready.json")
threading.Event().wait()
