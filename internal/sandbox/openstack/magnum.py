"""Runs Magnum's API and conductor in one process, with a new database, on loopback.

Arguments: Keystone's ready.json, and the highest microversion to offer.
Writes ready.json once it can be used. POSTs under /control seed the database and run the poller.
"""
import magnum.cmd  # patches for eventlet, so it comes first

import json
import os
import sys
import uuid

import eventlet
import eventlet.wsgi

here = os.getcwd()
with open(sys.argv[1]) as f:
    keystone = json.load(f)
accounts, max_version = keystone["Accounts"], sys.argv[2]

with open("paste.ini", "w") as f:
    f.write("""
[pipeline:main]
pipeline = request_id authtoken api
[app:api]
paste.app_factory = magnum.api.app:app_factory
[filter:request_id]
paste.filter_factory = oslo_middleware:RequestId.factory
[filter:authtoken]
paste.filter_factory = magnum.api.middleware.auth_token:AuthTokenMiddleware.factory
acl_public_routes = /, /v1
""")
# The fake bus does not leave its process, which is why there is only one.
with open("magnum.conf", "w") as f:
    f.write(f"""
[DEFAULT]
host = localhost
transport_url = fake:/
use_stderr = true
[api]
api_paste_config = {here}/paste.ini
[database]
connection = sqlite:///{here}/magnum.db
sqlite_synchronous = false
[oslo_messaging_notifications]
driver = noop
[trust]
trustee_domain_name = magnum
trustee_domain_admin_name = domain-admin
trustee_domain_admin_password = {keystone["AdminPassword"]}
[keystone_authtoken]
www_authenticate_uri = {keystone["URL"]}/v3
auth_url = {keystone["URL"]}/v3
auth_type = password
username = admin
password = {keystone["AdminPassword"]}
project_name = admin
user_domain_id = default
project_domain_id = default
""")

from magnum.common import service

service.prepare_service(["magnum", "--config-file", here + "/magnum.conf"])

from magnum.api.controllers import versions

versions.CURRENT_MAX_VER = max_version  # before the API is imported

from magnum import objects
from magnum.api import app
from magnum.common import context, rpc_service
from magnum.common.keystone import KeystoneClientV3
from magnum.conductor.handlers import cluster_conductor, nodegroup_conductor
from magnum.conf import CONF
from magnum.db.sqlalchemy import api, models
from magnum.drivers.common import driver

# Otherwise every request logs in to look it up.
KeystoneClientV3.trustee_domain_id = keystone["TrusteeDomainID"]

# The migrations do not run on SQLite.
models.Base.metadata.create_all(api.get_engine())
db = api.get_backend()
owner = {"project_id": accounts["ProjectID"], "user_id": accounts["UserID"]}
plain = {"floating_ip_enabled": False, "master_lb_enabled": False}
# The orchestrator, server type and distribution select the Heat driver.
template = db.create_cluster_template({
    "uuid": str(uuid.uuid4()), "name": "template", "image_id": "image", "labels": {},
    "coe": "kubernetes", "server_type": "vm", "cluster_distro": "fedora-coreos",
    "tls_disabled": False, "public": False, "hidden": False, "registry_enabled": False, **owner, **plain,
})


def add_cluster(fields):
    db.create_cluster({
        "cluster_template_id": template.uuid, "labels": {}, "status": "CREATE_COMPLETE",
        "trust_id": accounts["TrustID"], "trustee_user_id": accounts["TrusteeID"],
        "trustee_username": keystone["TrusteeName"], "trustee_password": accounts["TrusteePassword"],
        **owner, **plain, **fields,
    })


def add_group(fields):
    db.create_nodegroup({"project_id": accounts["ProjectID"], "image_id": "image", "labels": {}, "status": "CREATE_COMPLETE", **fields})


def update_cluster(fields):
    db.update_cluster(fields.pop("uuid"), fields)


def poll(fields):
    """Does what the periodic task does, which would also call the cluster's Kubernetes."""
    admin = context.make_admin_context(all_tenants=True)
    cluster = objects.Cluster.get_by_uuid(admin, fields["uuid"])
    if cluster.status == "UPDATE_IN_PROGRESS":
        driver.Driver.get_driver_for_cluster(admin, cluster).update_cluster_status(admin, cluster)


class Conductor(cluster_conductor.Handler):
    """Counts the resizes that it is done with, whatever became of them."""

    done = 0

    def cluster_resize(self, *args, **kwargs):
        try:
            return super().cluster_resize(*args, **kwargs)
        finally:
            Conductor.done += 1


controls = {
    "/control/add-cluster": add_cluster, "/control/add-group": add_group, "/control/update-cluster": update_cluster,
    "/control/poll": poll, "/control/resizes": lambda _: Conductor.done,
}
rpc_service.Service.create(CONF.conductor.topic, "conductor", [Conductor(), nodegroup_conductor.Handler()], binary="magnum-conductor").start()
magnum_api = app.load_app()


def serve(environ, start_response):
    control = controls.get(environ["PATH_INFO"])
    if control is None:
        return magnum_api(environ, start_response)
    result = control(json.loads(environ["wsgi.input"].read()))
    start_response("200 OK", [("Content-Type", "application/json")])
    return [json.dumps(result or 0).encode()]


listener = eventlet.listen(("127.0.0.1", 0))
with open("ready.tmp", "w") as f:
    json.dump({"URL": f"http://127.0.0.1:{listener.getsockname()[1]}"}, f)
os.rename("ready.tmp", "ready.json")
eventlet.wsgi.server(listener, serve, log_output=False)
