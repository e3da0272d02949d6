package pinotapi

import (
	"context"
	"net"
	"net/http"
	"strconv"
	"strings"
)

const defaultAdminPort = 8097

// ServerCRCs returns the CRC of each file that a server is serving for a table.
func (c *Client) ServerCRCs(ctx context.Context, server string, t Table) (map[string]string, error) {
	address, err := c.adminURL(ctx, server)
	if err != nil {
		return nil, err
	}
	var crcs map[string]string
	err = c.json(ctx, http.MethodGet, address+pathf("/tables/%s/segments/crc", t.String()), &crcs)
	return crcs, err
}

// adminURL asks the controller each time, since an address that a server has left may pass to a stranger.
func (c *Client) adminURL(ctx context.Context, server string) (string, error) {
	var instance struct {
		HostName  string
		AdminPort int
	}
	if err := c.get(ctx, pathf("/instances/%s", server), &instance); err != nil {
		return "", err
	}
	// The controller does not report the port of a server that listens only with TLS.
	if instance.AdminPort <= 0 {
		instance.AdminPort = defaultAdminPort
	}
	return c.discovered(strings.TrimPrefix(instance.HostName, "Server_"), instance.AdminPort), nil
}

func (c *Client) discovered(host string, port int) string {
	return c.scheme + "://" + net.JoinHostPort(host, strconv.Itoa(port))
}
