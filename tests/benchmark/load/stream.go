package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"log"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var (
	length    = flag.Duration("for", 5*time.Minute, "stream: the longest that it produces")
	rate      = flag.Int("rate", 0, "stream: records a second in all, or 0 for flat out")
	producers = flag.Int("producers", 1, "stream: clients, each with its own connections")
	inFlight  = flag.Int("window", 32768, "stream: the unacknowledged records that a client may have")
	linger    = flag.Duration("linger", 5*time.Millisecond, "stream: how long a batch may wait")
	inTurn    = flag.Bool("in-turn", false, "stream: take the partitions in turn, and not scattered")
	consume   = flag.Bool("consume", true, "stream: read the records back meanwhile, and time them")
	steered   = flag.Bool("steered", false, "stream: input lines open windows, and their end stops it; read: their end starts it")
)

type moved struct {
	Records int64         `json:"records"`
	Seconds float64       `json:"seconds"`
	CPU     float64       `json:"cpu"`
	Windows []percentiles `json:"windows"`
}

// stream produces with acks=all and idempotence, which are the client's defaults.
func stream() any {
	if *producers > maxProducers {
		log.Fatalf("a key has room for %d producers", maxProducers)
	}
	if *count == 0 {
		warmHeap(heapBytes)
	} else {
		warmHeap(2 * *count * *size)
	}
	var live *reader
	if *consume {
		starts := map[int32]int64{}
		for partition, end := range awaitEnds() {
			starts[int32(partition)] = end
		}
		live = newReader(starts)
		live.awaitFetch()
	}

	watch, cpu := startStopwatch(), cpuSeconds()
	var stopped atomic.Bool
	if *steered {
		go steer(watch, &stopped)
	} else {
		// The first fifth opens connections and files.
		watch.openWindow(*length / 5)
	}
	if live != nil {
		go live.run(watch)
	}
	written := produceAll(watch, &stopped)
	if live != nil {
		live.await(written)
	}
	result := moved{total(written).Records, watch.elapsed().Seconds(), cpuSeconds() - cpu, watch.percentiles()}
	if *tallyFile != "" {
		check(os.WriteFile(*tallyFile, must(json.Marshal(written)), 0o644))
	}
	return result
}

func steer(watch *stopwatch, stopped *atomic.Bool) {
	announce()
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		watch.openWindow(watch.elapsed())
	}
	stopped.Store(true)
}

func produceAll(watch *stopwatch, stopped *atomic.Bool) []tally {
	shares := make([][]tally, *producers)
	var all sync.WaitGroup
	for producer := range shares {
		all.Go(func() { shares[producer] = produce(producer, watch, stopped) })
	}
	all.Wait()
	written := make([]tally, *partitions)
	for _, share := range shares {
		for partition, each := range share {
			written[partition].add(each)
		}
	}
	return written
}

// produce sends one producer's share of the records, and returns when all of them are acknowledged.
func produce(producer int, watch *stopwatch, stopped *atomic.Bool) []tally {
	client := connect(kgo.DefaultProduceTopic(*topic), kgo.ProducerLinger(*linger), kgo.MaxBufferedRecords(*inFlight),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	noise, written := newNoise(), make([]tally, *partitions)
	delivered := func(_ *kgo.Record, err error) { check(err) }
	var due time.Duration
	for n := producer; (*count == 0 || n < *count) && !stopped.Load(); n += *producers {
		if *rate == 0 {
			due = max(due+1, watch.elapsed())
		} else {
			due = time.Duration(n+1) * time.Second / time.Duration(*rate)
			time.Sleep(due - watch.elapsed())
		}
		if due >= *length {
			break
		}
		k, partition := newKey(due, producer), partitionOf(n)
		written[partition].add(tally{1, uint64(k)})
		client.Produce(ctx, &kgo.Record{Key: k.bytes(), Value: noise.value(k), Partition: partition}, delivered)
	}
	check(client.Flush(ctx))
	return written
}

func partitionOf(n int) int32 {
	if *inTurn {
		return int32(n % *partitions)
	}
	return int32(uint64(n) * golden >> 40 % uint64(*partitions))
}
