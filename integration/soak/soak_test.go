//go:build integration && linux

// Package soak_test purges tables again and again with the real programs, Redis and S3, while it kills, pauses and
// starves them. Pinot judges every result.
//
// Each disturbance has its turn once. SEGPURGE_SOAK=30m goes on with random ones for that long, and SEGPURGE_SEED=N
// changes the choices.
package soak_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/segpurge/segpurge/integration/internal/programs"
	"github.com/segpurge/segpurge/integration/internal/servers"
)

func TestMain(m *testing.M) { programs.Main(m) }

// A round mostly waits for a lease to run out, so several fleets work at once.
const fleetsAtOnce = 4

func TestNoDisturbanceCostsARowOrGivesAFalseDone(t *testing.T) {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("SEGPURGE_SEED"), "1"), 10, 64)
	require.NoError(t, err)
	length, err := time.ParseDuration(cmp.Or(os.Getenv("SEGPURGE_SOAK"), "0s"))
	require.NoError(t, err)
	servers.SharedSeaweedFS(t)
	var (
		mu       sync.Mutex
		survived = map[string]int{}
		running  sync.WaitGroup
	)
	turns, end := make(chan struct{}, fleetsAtOnce), time.Now().Add(length)
	for number := 0; !t.Failed(); number++ {
		turns <- struct{}{}
		random := rand.New(rand.NewPCG(seed, uint64(number)))
		d := disturbances[random.IntN(len(disturbances))]
		if number < len(disturbances) {
			d = disturbances[number]
		} else if time.Now().After(end) {
			break
		}
		running.Go(func() {
			defer func() { <-turns }()
			if t.Run(fmt.Sprint(number, " ", d.name), func(t *testing.T) { newRound(t, random, d.inFolder).play(d) }) {
				mu.Lock()
				defer mu.Unlock()
				survived[d.name]++
			}
		})
	}
	running.Wait()
	t.Logf("survived with seed %d: %v", seed, survived)
}
