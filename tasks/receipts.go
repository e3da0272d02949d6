package tasks

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/segpurge/segpurge/table"
	"github.com/segpurge/segpurge/tasks/receipt"
	"github.com/segpurge/segpurge/tasks/taskconfig"
)

const (
	receiptField  = "receipt"
	receiptKeyKey = keyPrefix + "receipt-key"
)

var results = map[State]receipt.Result{Completed: receipt.Done, Failed: receipt.Incomplete, Aborted: receipt.Cancelled}

func (s *Scheduler) makeReceipt(ctx context.Context, r *record) (*receipt.Receipt, error) {
	entries, err := s.store.ledger(ctx, r.ID)
	if err != nil {
		return nil, err
	}
	made := &receipt.Receipt{
		Version: receipt.Version, Task: r.Name, ID: r.ID, Result: results[r.verdict()],
		RequestedBy: r.RequestedBy, RequestedAt: r.Created.UTC(), FinishedAt: time.Now().UTC(),
		RowsPurged: r.rowsPurged(), Erase: r.Settings.Options.Erase, Digest: r.Digest, Warnings: r.Warnings,
	}
	for _, l := range r.Legs {
		verification, err := s.store.verification(ctx, r.ID, l.Table)
		if err != nil {
			return nil, err
		}
		made.Tables = append(made.Tables, l.receipt(entries, *verification))
	}
	return made, nil
}

func (s *store) verification(ctx context.Context, id, tableName string) (*table.Verification, error) {
	text, err := optional(s.client.HGet(ctx, resultsKey(id), verificationField(tableName)))
	if err != nil || text == "" {
		return &table.Verification{}, err
	}
	return decode[table.Verification](text)
}

func (l *leg) receipt(entries []*entry, verification table.Verification) receipt.Table {
	part := receipt.Table{
		Name: l.Table, Kind: l.Kind, Shape: l.Shape, RowsPurged: l.Closed.Done.Rows,
		Segments: []receipt.Segment{}, Verification: verification,
	}
	if l.Counted && l.ended() {
		part.FinalCount = &l.Left.Rows
	}
	if l.Failure != nil {
		part.Error = l.Failure.Message
	}
	listed := map[table.Copy]bool{}
	for _, e := range entries {
		if e.Table == l.Table && e.wrote() {
			o := e.Outcome
			part.Segments = append(part.Segments, receipt.Segment{Name: e.Label, Action: o.Action, Rows: e.Rows, OldCRC: o.OldCRC, NewCRC: o.NewCRC})
			part.Remaining = append(part.Remaining, o.Remaining...)
		}
	}
	part.Remaining = slices.DeleteFunc(part.Remaining, func(c table.Copy) bool {
		again := listed[c]
		listed[c] = true
		return again
	})
	return part
}

// Receipt gives an ended task's receipt, from the kept ones if Redis no longer knows the task.
func (s *Scheduler) Receipt(ctx context.Context, name string) (*receipt.Receipt, error) {
	r, err := s.store.named(ctx, fullName(name))
	if errors.Is(err, ErrNoSuchTask) && s.config.Receipts != nil && checkName(strings.TrimPrefix(name, NamePrefix)) == nil {
		if kept, keptErr := receipt.Latest(ctx, s.config.Receipts, fullName(name)); !errors.Is(keptErr, receipt.ErrNotFound) {
			return kept, keptErr
		}
	}
	if err != nil {
		return nil, err
	}
	text, err := optional(s.store.client.HGet(ctx, resultsKey(r.ID), receiptField))
	if err != nil {
		return nil, err
	}
	if text == "" {
		return nil, fmt.Errorf("%s has not ended, so it has no receipt yet: %w", r.Name, ErrWrongState)
	}
	return receipt.Parse([]byte(text))
}

// CheckReceipt reports whether a receipt is for the request that chose rows with these configs.
func (s *Scheduler) CheckReceipt(ctx context.Context, filed *receipt.Receipt, configs taskconfig.Configs) (bool, error) {
	config, err := taskconfig.Parse(configs)
	if err != nil {
		return false, err
	}
	keys, err := s.keyFiles(ctx, config, nil)
	if err != nil {
		return false, err
	}
	key, err := s.receiptKey(ctx)
	if err != nil {
		return false, err
	}
	return filed.Digest.Matches(key, config.Fingerprint(keys.fresh))
}

func (s *Scheduler) digest(ctx context.Context, fingerprint []byte) (receipt.Digest, error) {
	key, err := s.receiptKey(ctx)
	return receipt.NewDigest(key, fingerprint), err
}

func (s *Scheduler) receiptKey(ctx context.Context) ([]byte, error) {
	if len(s.config.ReceiptKey) > 0 {
		return s.config.ReceiptKey, nil
	}
	if err := s.store.client.SetNX(ctx, receiptKeyKey, rand.Text(), 0).Err(); err != nil {
		return nil, err
	}
	return s.store.client.Get(ctx, receiptKeyKey).Bytes()
}
