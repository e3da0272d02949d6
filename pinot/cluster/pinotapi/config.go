// Package pinotapi is an HTTP client of a Pinot cluster's controller, brokers and servers.
//
// It talks only to the URLs in its Config and to the brokers and servers that the controller names. It follows no
// redirect and no download URL, so credentials reach no other host. A broker's error text can quote a query, so only
// its error codes are passed on. A Client is safe for concurrent use.
package pinotapi

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

const (
	dialTimeout     = 5 * time.Second
	callTimeout     = 2 * time.Minute
	transferTimeout = 30 * time.Minute
	idlePerHost     = 16
)

// Config says how to reach a cluster. Only Controller is required.
type Config struct {
	// Controller is a URL such as http://localhost:9000. A user and password in it stand for Username and Password.
	Controller string
	// Broker is a broker's URL. Without it the controller names the brokers, and forwards queries if none can be reached.
	Broker string
	// Scheme is http or https, for the brokers and servers that the controller names. The default is the controller's.
	Scheme string
	// Username and Password are for basic auth, and Token for bearer auth.
	Username, Password, Token string
	// CAFile holds PEM certificates to trust instead of the system's. CertFile and KeyFile are a client certificate.
	CAFile, CertFile, KeyFile string
	// Database holds the tables whose names have no "db." prefix.
	Database string
}

// Client calls one cluster.
type Client struct {
	http          *http.Client
	controller    string
	broker        string
	scheme        string
	database      string
	authorization string
}

// New checks the config and reads its certificate files. It makes no call.
func New(config Config) (*Client, error) {
	controller, err := parseURL("controller", config.Controller)
	if err != nil {
		return nil, err
	}
	if user := controller.User; user != nil && config.Username == "" {
		config.Username = user.Username()
		if password, ok := user.Password(); ok {
			config.Password = password
		}
	}
	client := &Client{controller: base(controller), scheme: cmp.Or(config.Scheme, controller.Scheme), database: config.Database}
	if client.scheme != "http" && client.scheme != "https" {
		return nil, fmt.Errorf("the scheme of brokers and servers must be http or https, not %q", client.scheme)
	}
	if config.Broker != "" {
		broker, err := parseURL("broker", config.Broker)
		if err != nil {
			return nil, err
		}
		if broker.User != nil {
			return nil, errors.New("the broker URL cannot hold credentials: the controller's are used for the whole cluster")
		}
		client.broker = base(broker)
	}
	if client.authorization, err = config.authorization(); err != nil {
		return nil, err
	}
	client.http, err = config.httpClient()
	return client, err
}

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// parseURL never quotes the text, which may hold a password.
func parseURL(role, text string) (*url.URL, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return nil, fmt.Errorf("the %s URL must look like http://host:port or https://host:port", role)
	}
	return parsed, nil
}

// base keeps a path prefix, and drops the fragment that a URL copied from Pinot's console has.
func base(u *url.URL) string {
	return u.Scheme + "://" + u.Host + strings.TrimRight(u.EscapedPath(), "/")
}

func (c Config) authorization() (string, error) {
	switch {
	case c.Token != "" && c.Username != "":
		return "", errors.New("give the cluster either a token or a user name, not both")
	case c.Token != "":
		return "Bearer " + strings.TrimPrefix(strings.TrimSpace(c.Token), "Bearer "), nil
	case c.Username != "":
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(c.Username+":"+c.Password)), nil
	case c.Password != "":
		return "", errors.New("the cluster's password needs a user name")
	}
	return "", nil
}

func (c Config) httpClient() (*http.Client, error) {
	secure := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CAFile != "" {
		pem, err := os.ReadFile(c.CAFile)
		if err != nil {
			return nil, fmt.Errorf("read the cluster's CA file: %w", err)
		}
		secure.RootCAs = x509.NewCertPool()
		if !secure.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", c.CAFile)
		}
	}
	if (c.CertFile == "") != (c.KeyFile == "") {
		return nil, errors.New("a client certificate needs both its certificate file and its key file")
	}
	if c.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("read the client certificate: %w", err)
		}
		secure.Certificates = []tls.Certificate{pair}
	}
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			Proxy:               tunnelOnly,
			DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
			TLSClientConfig:     secure,
			TLSHandshakeTimeout: 2 * dialTimeout,
			MaxIdleConnsPerHost: idlePerHost,
			IdleConnTimeout:     20 * time.Second, // Pinot closes an idle connection after 30 s.
		},
	}, nil
}

// tunnelOnly uses the environment's proxy only where the proxy cannot read credentials and queries.
func tunnelOnly(request *http.Request) (*url.URL, error) {
	if request.URL.Scheme != "https" {
		return nil, nil
	}
	return http.ProxyFromEnvironment(request)
}
