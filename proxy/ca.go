package proxy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"net"
	"sync"
	"time"
)

const (
	caLifetime   = 10 * 365 * 24 * time.Hour
	leafLifetime = 30 * 24 * time.Hour
	// clockSlack lets a certificate work for a client whose clock is behind.
	clockSlack = 48 * time.Hour
	maxLeaves  = 1024
)

// CA signs a certificate for each host that the browser asks for.
type CA struct {
	pair tls.Certificate

	mu     sync.Mutex
	leaves map[string]*tls.Certificate
}

// GenerateCA makes a new authority, and returns its key and certificate in PEM.
func GenerateCA() ([]byte, error) {
	certificate, key, err := issue(&x509.Certificate{
		Subject:  pkix.Name{CommonName: "onlooker local CA " + rand.Text()[:8], Organization: []string{"onlooker"}},
		NotAfter: time.Now().Add(caLifetime),
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		IsCA:     true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}, nil)
	if err != nil {
		return nil, err
	}
	keyBytes, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes}), certificatePEM(certificate)...), nil
}

// LoadCA reads what GenerateCA returned.
func LoadCA(keyAndCertificate []byte) (*CA, error) {
	pair, err := tls.X509KeyPair(keyAndCertificate, keyAndCertificate)
	if err != nil {
		return nil, err
	}
	if !pair.Leaf.IsCA || time.Now().After(pair.Leaf.NotAfter) {
		return nil, errors.New("the certificate is not that of a current authority")
	}
	return &CA{pair: pair, leaves: map[string]*tls.Certificate{}}, nil
}

func certificatePEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// PEM is the certificate that clients must trust.
func (ca *CA) PEM() []byte { return certificatePEM(ca.pair.Leaf.Raw) }

// SPKI is the hash of the public key, as Chromium's --ignore-certificate-errors-spki-list takes it.
func (ca *CA) SPKI() string {
	sum := sha256.Sum256(ca.pair.Leaf.RawSubjectPublicKeyInfo)
	return base64.StdEncoding.EncodeToString(sum[:])
}

// Leaf returns a certificate for a host name or address.
func (ca *CA) Leaf(host string) (*tls.Certificate, error) {
	ca.mu.Lock()
	defer ca.mu.Unlock()
	if leaf := ca.leaves[host]; leaf != nil && time.Until(leaf.Leaf.NotAfter) > clockSlack {
		return leaf, nil
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{Organization: []string{"onlooker"}},
		NotAfter:    time.Now().Add(leafLifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if address := net.ParseIP(host); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{host}
	}
	certificate, key, err := issue(template, &ca.pair)
	if err != nil {
		return nil, err
	}
	if len(ca.leaves) >= maxLeaves {
		clear(ca.leaves)
	}
	// Chromium matches its SPKI list against the served chain, so the CA must be in it.
	ca.leaves[host] = &tls.Certificate{Certificate: [][]byte{certificate, ca.pair.Leaf.Raw}, PrivateKey: key, Leaf: template}
	return ca.leaves[host], nil
}

// issue makes a P-256 key and a certificate for it. With no issuer, the certificate is self-signed.
func issue(template *x509.Certificate, issuer *tls.Certificate) ([]byte, *ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template.NotBefore = time.Now().Add(-clockSlack)
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, &key.PublicKey, issuer.PrivateKey)
	return certificate, key, err
}
