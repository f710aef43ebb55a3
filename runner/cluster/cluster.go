// Package cluster runs a job on many machines, through Temporal. Jobs, tasks, replies and records
// travel by a store of blobs; Temporal sees only their names, and counts.
package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
)

// protocol numbers what submitters and workers say to each other, in Temporal and in the store.
const protocol = 1

// Config says where a cluster is.
type Config struct {
	Address   string // Temporal's host:port
	Namespace string // default if empty
	Queue     string // the task queue; volley if empty
	Store     string // a file:// or s3:// URL

	APIKey string // for Temporal. It turns TLS on, as each of the rest does
	TLS    bool
	// CA, Cert and Key are PEM files. The last two are for mutual TLS.
	CA, Cert, Key, ServerName string
}

// Cluster is a connection to Temporal and the store.
type Cluster struct {
	temporal client.Client
	queue    string
	store    *store
}

// Connect returns a Cluster whose two parts have answered. With no Address it has only the store, and with no Store only Temporal.
// The caller must Close it.
func Connect(ctx context.Context, config Config) (_ *Cluster, err error) {
	c := &Cluster{queue: cmp.Or(config.Queue, "volley")}
	if config.Store != "" {
		if c.store, err = openStore(ctx, config.Store); err != nil {
			return nil, err
		}
	}
	if config.Address != "" {
		if c.temporal, err = config.dial(ctx); err != nil {
			c.Close()
			return nil, err
		}
	}
	return c, nil
}

func (c Config) dial(ctx context.Context) (client.Client, error) {
	options := client.Options{HostPort: c.Address, Namespace: cmp.Or(c.Namespace, "default"), Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))}
	if c.APIKey != "" {
		options.Credentials = client.NewAPIKeyStaticCredentials(c.APIKey)
	}
	var err error
	if options.ConnectionOptions.TLS, err = c.tls(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	temporal, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("Temporal at %s does not answer (%w): check its address and TLS, or start one with `temporal server start-dev`", c.Address, err) //nolint:staticcheck // a name
	}
	_, err = temporal.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: options.Namespace})
	if errors.As(err, new(*serviceerror.NamespaceNotFound)) {
		temporal.Close()
		return nil, fmt.Errorf("Temporal has no namespace %q: name another with --temporal-namespace, or create it", options.Namespace) //nolint:staticcheck // a name
	}
	return temporal, nil
}

func (c Config) tls() (*tls.Config, error) {
	if !c.TLS && c.APIKey+c.CA+c.Cert+c.Key+c.ServerName == "" {
		return nil, nil
	}
	config := &tls.Config{ServerName: c.ServerName, MinVersion: tls.VersionTLS12}
	if c.CA != "" {
		pem, _ := os.ReadFile(c.CA)
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, errors.New("--tls-ca " + c.CA + " cannot be read, or holds no certificate in PEM")
		}
	}
	if c.Cert+c.Key != "" {
		pair, err := tls.LoadX509KeyPair(c.Cert, c.Key)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// Close drops the connections.
func (c *Cluster) Close() {
	if c.temporal != nil {
		c.temporal.Close()
	}
	if c.store != nil {
		_ = c.store.Close()
	}
}
