package controlplane

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

const (
	servingCertFile = "apiserver.crt"
	servingKeyFile  = "apiserver.key"
	signingKeyFile  = "service-account.key"
	tokensFile      = "tokens.csv"

	adminName = "admin"
)

type credentials struct {
	certificate []byte
	adminToken  string
	userTokens  map[string]string
}

func (p *Plane) writeCredentials() error {
	certificate, servingKey, err := selfSignedCertificate()
	if err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	p.creds = credentials{certificate: certificate, adminToken: rand.Text(), userTokens: map[string]string{}}
	tokens := fmt.Appendf(nil, "%s,%s,%[2]s,system:masters\n", p.creds.adminToken, adminName)
	for _, user := range p.opts.Users {
		group := "system:masters"
		if user.Restricted {
			group = "system:authenticated"
		}
		p.creds.userTokens[user.Name] = rand.Text()
		tokens = fmt.Appendf(tokens, "%s,%s,%[2]s,%s\n", p.creds.userTokens[user.Name], user.Name, group)
	}
	for name, data := range map[string][]byte{
		servingCertFile: certificate,
		servingKeyFile:  servingKey,
		signingKeyFile:  signingKey,
		tokensFile:      tokens,
		auditPolicyFile: auditPolicy(p.opts.Users),
		auditLogFile:    nil,
	} {
		if err := os.WriteFile(p.path(name), data, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func selfSignedCertificate() (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "sluice-sandbox"},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(1, 0, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IPAddresses:           []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, nil, err
	}
	keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), keyPEM, err
}

func (p *Plane) writeKubeconfigs() error {
	if err := writeKubeconfig(p.Kubeconfig, p.Config()); err != nil {
		return err
	}
	for name, token := range p.creds.userTokens {
		if err := writeKubeconfig(p.userKubeconfig(name), p.config(token)); err != nil {
			return err
		}
	}
	return nil
}

func writeKubeconfig(path string, config *rest.Config) error {
	const name = "sluice-sandbox"
	err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
	if err != nil {
		return fmt.Errorf("write kubeconfig: %w", err)
	}
	return nil
}
