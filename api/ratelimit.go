package api

import (
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"
)

// maxClients bounds the clients whose pace is remembered.
const maxClients = 10_000

// rateLimits paces each client. Roles are paced apart, so that behind a proxy strangers cannot use up an operator's share.
type rateLimits struct {
	perSecond int
	clients   *lru.Cache[pacedClient, *rate.Limiter]
}

type pacedClient struct {
	address string
	role    role
}

func newRateLimits(perSecond int) *rateLimits {
	clients, _ := lru.New[pacedClient, *rate.Limiter](maxClients) // It fails only for a size below 1.
	return &rateLimits{perSecond, clients}
}

func (l *rateLimits) allow(address string, role role) bool {
	if l.perSecond <= 0 {
		return true
	}
	limiter := rate.NewLimiter(rate.Limit(l.perSecond), 2*l.perSecond)
	if known, found, _ := l.clients.PeekOrAdd(pacedClient{address, role}, limiter); found {
		limiter = known
	}
	return limiter.Allow()
}
