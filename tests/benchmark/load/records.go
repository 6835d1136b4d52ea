package main

import (
	"encoding/binary"
	"math/rand/v2"
	"time"
)

const (
	producerBits = 8
	maxProducers = 1 << producerBits
	// There are 2^valueBits values, which overlap so that all of them stay in the processor's cache.
	valueBits = 12
	// Multiplying by this spreads consecutive numbers evenly.
	golden = 0x9e3779b97f4a7c15
)

// A key says when its record was due to be sent, and by which producer. Each producer's keys rise.
type key uint64

func newKey(due time.Duration, producer int) key { return key(due)<<producerBits | key(producer) }
func parseKey(bytes []byte) key                  { return key(binary.BigEndian.Uint64(bytes)) }
func (k key) bytes() []byte                      { return binary.BigEndian.AppendUint64(nil, uint64(k)) }
func (k key) due() time.Duration                 { return time.Duration(k >> producerBits) }
func (k key) producer() int                      { return int(k % maxProducers) }

// noise is random bytes, the same in every process. A key picks its value from them, so a reader can check every byte.
type noise []byte

func newNoise() noise {
	bytes := make([]byte, *size+1<<valueBits)
	must(rand.NewChaCha8([32]byte{}).Read(bytes))
	return bytes
}

func (n noise) value(k key) []byte {
	return n[uint64(k)*golden>>(64-valueBits):][:*size]
}

// A tally stands for the records of one partition.
type tally struct {
	Records int64
	KeySum  uint64
}

func (t *tally) add(other tally) {
	t.Records += other.Records
	t.KeySum += other.KeySum
}

func total(tallies []tally) (sum tally) {
	for _, each := range tallies {
		sum.add(each)
	}
	return sum
}
