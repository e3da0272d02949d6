package tasks

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	signalChannel = keyPrefix + "signals"
	// dispatchTopic says that some task needs a scheduler's attention.
	dispatchTopic = "dispatch"
)

func tableTopic(table string) string { return "table:" + table }
func taskTopic(id string) string     { return "task:" + id }

// signals wakes goroutines when any process publishes a topic. They only cut waits short: every waiter also polls,
// so a lost signal costs time and nothing else.
type signals struct {
	mu        sync.Mutex
	listeners map[chan struct{}]string
}

// relay passes on what is published until the context ends.
func (s *signals) relay(ctx context.Context, subscription *redis.PubSub) {
	defer subscription.Close()
	for messages := subscription.Channel(); ; {
		select {
		case <-ctx.Done():
			return
		case message, open := <-messages:
			if !open {
				return
			}
			s.raise(message.Payload)
		}
	}
}

func (s *signals) raise(topic string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for wake, wanted := range s.listeners {
		if wanted == topic {
			select {
			case wake <- struct{}{}:
			default:
			}
		}
	}
}

func (s *signals) listen(topic string) (wake <-chan struct{}, stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listeners == nil {
		s.listeners = map[chan struct{}]string{}
	}
	channel := make(chan struct{}, 1)
	s.listeners[channel] = topic
	return channel, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.listeners, channel)
	}
}

// pause returns after the delay or a signal, or with the context's error. A nil channel never signals.
func pause(ctx context.Context, wake <-chan struct{}, delay time.Duration) error {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(delay):
	}
	return ctx.Err()
}
