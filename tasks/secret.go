package tasks

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/segpurge/segpurge/predicate"
	"github.com/segpurge/segpurge/table"
)

// The fields of a task's secret.
const standingField = "request"

func predicateField(table string) string { return "predicate:" + table }
func workField(subtask int) string       { return "work:" + strconv.Itoa(subtask) }
func outcomeField(subtask int) string    { return "outcome:" + strconv.Itoa(subtask) }

// compiledLifetime is how long an unused predicate stays in a process's memory.
const compiledLifetime = time.Minute

var errSecretGone = errors.New("the task's predicate is no longer in Redis")

// compiled is a predicate with the key under which tables may remember its matches.
type compiled struct {
	predicate *predicate.Predicate
	digest    string
}

func digestOf(stored []byte) string {
	sum := sha256.Sum256(stored)
	return hex.EncodeToString(sum[:])
}

// predicates keeps each running task's predicate, so that a process fetches and compiles it once.
type predicates struct {
	store   *store
	loading singleflight.Group
	mu      sync.Mutex
	entries map[string]*cachedPredicate
}

type cachedPredicate struct {
	compiled
	used time.Time
}

// request is what a table is told of a task.
func (p *predicates) request(ctx context.Context, r *record, tableName string) (table.Request, error) {
	key := r.ID + ":" + tableName
	found, err, _ := p.loading.Do(key, func() (any, error) {
		if c, ok := p.get(key); ok {
			return c, nil
		}
		// Other callers share the result, so this one's cancellation must not fail them.
		c, err := p.load(context.WithoutCancel(ctx), r.ID, tableName)
		if err == nil {
			p.put(r.ID, tableName, c)
		}
		return c, err
	})
	if err != nil {
		return table.Request{}, err
	}
	c := found.(compiled)
	return table.Request{ID: r.ID, Digest: c.digest, Predicate: c.predicate, Started: r.Started, Options: r.Settings.Options}, nil
}

func (p *predicates) load(ctx context.Context, id, tableName string) (compiled, error) {
	stored, err := optional(p.store.client.HGet(ctx, secretKey(id), predicateField(tableName)))
	if err != nil {
		return compiled{}, err
	}
	if stored == "" {
		return compiled{}, &table.Refusal{Rule: "predicate-gone", Err: errSecretGone}
	}
	data := []byte(stored)
	tree, err := predicate.Unmarshal(data)
	if err != nil {
		return compiled{}, &table.Refusal{Rule: "stored-predicate", Err: fmt.Errorf("read the task's predicate: %w", err)}
	}
	return compiled{tree, digestOf(data)}, nil
}

func (p *predicates) get(key string) (compiled, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	cached, ok := p.entries[key]
	if !ok {
		return compiled{}, false
	}
	cached.used = time.Now()
	return cached.compiled, true
}

func (p *predicates) put(id, tableName string, c compiled) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.entries == nil {
		p.entries = map[string]*cachedPredicate{}
	}
	p.entries[id+":"+tableName] = &cachedPredicate{c, time.Now()}
}

func (p *predicates) forgetUnused() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, cached := range p.entries {
		if time.Since(cached.used) > compiledLifetime {
			delete(p.entries, key)
		}
	}
}
