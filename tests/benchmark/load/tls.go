package main

import (
	"crypto/tls"
	"crypto/x509"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
)

// Every system must agree to this one, so that each does the same work for a byte.
const cipherSuite = tls.TLS_AES_128_GCM_SHA256

var trustFile = flag.String("trust", "", "connect by TLS, to brokers that have the certificate in this PEM file")

// tlsConfig is nil for plain text.
func tlsConfig() *tls.Config {
	if *trustFile == "" {
		return nil
	}
	trusted := x509.NewCertPool()
	if !trusted.AppendCertsFromPEM(must(os.ReadFile(*trustFile))) {
		log.Fatalf("%s has no certificate", *trustFile)
	}
	return &tls.Config{RootCAs: trusted, VerifyConnection: func(state tls.ConnectionState) error {
		if state.CipherSuite != cipherSuite {
			return fmt.Errorf("the broker chose %s", tls.CipherSuiteName(state.CipherSuite))
		}
		return nil
	}}
}

// dial opens a connection that no client manages.
func dial(address string) net.Conn {
	if config := tlsConfig(); config != nil {
		return must(tls.Dial("tcp", address, config))
	}
	return must(net.Dial("tcp", address))
}
