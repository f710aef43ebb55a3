package web

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"
)

var errPrivate = errors.New("refused: that is not a public address")

// special has the blocks, beyond those that netip knows, that lead to no public host or may lead to a private one.
var special = sync.OnceValue(func() (blocks []netip.Prefix) {
	for block := range strings.FieldsSeq(`0.0.0.0/8 100.64.0.0/10 168.63.129.16/32 192.0.0.0/24 192.0.2.0/24 192.88.99.0/24
		198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4
		::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20`) {
		blocks = append(blocks, netip.MustParsePrefix(block))
	}
	return blocks
})

func isPublic(address netip.Addr) bool {
	if netip.MustParsePrefix("64:ff9b::/96").Contains(address) { // a gateway takes it to the IPv4 address at its end
		address, _ = netip.AddrFromSlice(address.AsSlice()[12:])
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() && !within(special(), address)
}

func within(blocks []netip.Prefix, address netip.Addr) bool {
	return slices.ContainsFunc(blocks, func(block netip.Prefix) bool { return block.Contains(address) })
}

// guard makes connections only to public addresses, and to those that are allowed.
type guard struct {
	blocks []netip.Prefix
	hosts  []string

	lookUp func(ctx context.Context, network, host string) ([]netip.Addr, error)
	dial   func(ctx context.Context, network, address string) (net.Conn, error)
}

func newGuard(allow []string) (*guard, error) {
	g := &guard{lookUp: net.DefaultResolver.LookupNetIP, dial: (&net.Dialer{Timeout: 10 * time.Second}).DialContext}
	for i, entry := range allow {
		if block, err := netip.ParsePrefix(entry); err == nil {
			g.blocks = append(g.blocks, block)
		} else if address, err := netip.ParseAddr(entry); err == nil {
			g.blocks = append(g.blocks, netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()))
		} else if host := hostName(entry); host != "" && strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == "" {
			g.hosts = append(g.hosts, host)
		} else {
			return nil, fmt.Errorf("allow.%d must be a host's name, an address, or a block such as 10.0.0.0/8, with no port or wildcard", i)
		}
	}
	return g, nil
}

func hostName(host string) string { return strings.ToLower(strings.TrimSuffix(host, ".")) }

// connect dials the very address that it has checked, so that a name cannot change in between.
func (g *guard) connect(ctx context.Context, network, hostPort string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	literal, err := netip.ParseAddr(host)
	addresses := []netip.Addr{literal}
	if err != nil {
		if addresses, err = g.lookUp(ctx, "ip", host); err != nil {
			return nil, err
		}
	}
	err = errPrivate
	for _, address := range addresses {
		address = address.Unmap().WithZone("")
		if !isPublic(address) && !within(g.blocks, address) && !slices.Contains(g.hosts, hostName(host)) {
			continue
		}
		var conn net.Conn
		if conn, err = g.dial(ctx, network, net.JoinHostPort(address.String(), port)); err == nil {
			return conn, nil
		}
	}
	return nil, err
}
