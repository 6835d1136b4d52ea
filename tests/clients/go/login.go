package main

import (
	"crypto/tls"
	"crypto/x509"
	"os"
)

var mechanism, user, password = os.Getenv("LOGIN_MECHANISM"), os.Getenv("LOGIN_USER"), os.Getenv("LOGIN_PASSWORD")

// tlsConfig is nil for plain text.
func tlsConfig() *tls.Config {
	ca := os.Getenv("LOGIN_CA")
	if ca == "" {
		return nil
	}
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(must(os.ReadFile(ca)))
	if certificate := os.Getenv("LOGIN_CERTIFICATE"); certificate != "" {
		config.Certificates = []tls.Certificate{must(tls.LoadX509KeyPair(certificate, os.Getenv("LOGIN_KEY")))}
	}
	return config
}
