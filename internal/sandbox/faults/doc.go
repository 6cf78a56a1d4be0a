// Package faults is a deterministic simulation of Sluice under faults. It has only tests.
//
// A seed runs in a testing/synctest bubble: the real source, handlers, engines and
// providers, whose every request stops at a gate. One loop waits until all of them are at rest,
// and then lets a single thing happen. docs/development/faults.md has the method.
package faults
