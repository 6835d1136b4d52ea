package main

import (
	"bytes"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A reader consumes some partitions, and checks the offset, order and value of every record.
type reader struct {
	client  *kgo.Client
	noise   noise
	cursors []cursor
	records atomic.Int64

	firstFetch sync.Once
	fetching   chan time.Time
}

type cursor struct {
	offset int64
	// The last key of each producer.
	keys []key
	read tally
}

// newReader starts at the given offset of each given partition.
func newReader(starts map[int32]int64) *reader {
	r := &reader{noise: newNoise(), cursors: make([]cursor, *partitions), fetching: make(chan time.Time, 1)}
	offsets := map[int32]kgo.Offset{}
	for partition, start := range starts {
		r.cursors[partition] = cursor{offset: start, keys: make([]key, *producers)}
		offsets[partition] = kgo.NewOffset().At(start)
	}
	r.client = connect(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{*topic: offsets}),
		kgo.FetchMaxWait(500*time.Millisecond), kgo.WithHooks(r))
	return r
}

// OnBrokerWrite is the client's hook.
func (r *reader) OnBrokerWrite(_ kgo.BrokerMetadata, request int16, _ int, _, _ time.Duration, _ error) {
	if request == kmsg.Fetch.Int16() {
		r.firstFetch.Do(func() { r.fetching <- time.Now() })
	}
}

// awaitFetch gives the time of the first fetch, by which the client has connected and found its partitions.
func (r *reader) awaitFetch() time.Time {
	select {
	case at := <-r.fetching:
		return at
	case <-time.After(patience):
		panic("the consumer sent no fetch")
	}
}

// run consumes until the client is closed. If there is a stopwatch, it times each record.
func (r *reader) run(watch *stopwatch) {
	for {
		fetches := r.client.PollFetches(ctx)
		if fetches.IsClientClosed() {
			return
		}
		check(fetches.Err())
		now := time.Now()
		fetches.EachRecord(func(record *kgo.Record) {
			k := r.verify(record)
			if watch != nil {
				watch.record(k.due(), now)
			}
		})
		r.records.Add(int64(fetches.NumRecords()))
	}
}

func (r *reader) verify(record *kgo.Record) key {
	at, k := &r.cursors[record.Partition], parseKey(record.Key)
	switch {
	case record.Offset != at.offset:
		log.Fatalf("partition %d gave offset %d in place of %d", record.Partition, record.Offset, at.offset)
	case k <= at.keys[k.producer()]:
		log.Fatalf("offset %d of partition %d is doubled or out of order", record.Offset, record.Partition)
	case !bytes.Equal(record.Value, r.noise.value(k)):
		log.Fatalf("offset %d of partition %d has another value than was written", record.Offset, record.Partition)
	}
	at.offset++
	at.keys[k.producer()] = k
	at.read.add(tally{1, uint64(k)})
	return k
}

// await returns once all that was written has been read, and nothing else.
func (r *reader) await(written []tally) {
	wanted := total(written).Records
	for deadline := time.Now().Add(patience); r.records.Load() < wanted; time.Sleep(200 * time.Microsecond) {
		if time.Now().After(deadline) {
			log.Fatalf("%d records were written, and only %d read", wanted, r.records.Load())
		}
	}
	for partition, at := range r.cursors {
		if at.read != written[partition] {
			log.Fatalf("partition %d was given %+v, and gave back %+v", partition, written[partition], at.read)
		}
	}
}
