// Package faults breaks each call that a purge makes to the disk, a controller, a catalog or Redis, on every kind of
// table, through the product's own scheduler and minion. Its tests need only Go.
//
// By default a seeded sample of the calls is broken. SEGPURGE_FAULTS=all breaks every one, and SEGPURGE_SEED=N draws
// another sample.
package faults
