package main

import (
	"bufio"
	"flag"
	"hash/crc32"
	"log"
	"os"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// The client id that has the quotas.
	flooder = "flooder"
	// As much as the client puts into a batch.
	batchBytes = 1_000_000
)

var (
	quota     = flag.Float64("quota", 0, "limit: bytes a second, in each direction")
	floodKind = flag.String("by", "", "flood: producer, consumer or deaf")
)

// Each moves records to or from partition 0 for ever, as fast as it may, and counts those that have arrived.
var floods = map[string]func(arrived *atomic.Int64){
	"producer": floodAsProducer,
	"consumer": floodAsConsumer,
	"deaf":     floodAsDeafProducer,
}

// limit gives the flooder its quotas.
func limit() any {
	began := time.Now()
	request := kmsg.NewPtrAlterClientQuotasRequest()
	request.Entries = []kmsg.AlterClientQuotasRequestEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "client-id", Name: new(flooder)}},
		Ops: []kmsg.AlterClientQuotasRequestEntryOp{
			{Key: "producer_byte_rate", Value: *quota},
			{Key: "consumer_byte_rate", Value: *quota},
		},
	}}
	check(kerr.ErrorForCode(must(request.RequestWith(ctx, connect())).Entries[0].ErrorCode))
	return timed{time.Since(began).Seconds()}
}

// flood gives what was moved from the last line of its standard input until the end of that.
func flood() any {
	var arrived atomic.Int64
	go floods[*floodKind](&arrived)
	// A slow start must not push the quota's burst into what is measured.
	for deadline := time.Now().Add(patience); arrived.Load() == 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			log.Fatal("the flood moved no record")
		}
	}
	announce()
	began := time.Now()
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		arrived.Store(0)
		began = time.Now()
	}
	return moved{Records: arrived.Load(), Seconds: time.Since(began).Seconds()}
}

func floodAsProducer(arrived *atomic.Int64) {
	client := connect(kgo.ClientID(flooder), kgo.DefaultProduceTopic(*topic), kgo.ProducerLinger(*linger),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	value := newNoise().value(0)
	for {
		client.Produce(ctx, &kgo.Record{Value: value}, func(_ *kgo.Record, err error) {
			check(err)
			arrived.Add(1)
		})
	}
}

func floodAsConsumer(arrived *atomic.Int64) {
	start := map[string]map[int32]kgo.Offset{*topic: {0: kgo.NewOffset().AtStart()}}
	client := connect(kgo.ClientID(flooder), kgo.ConsumePartitions(start))
	for {
		fetches := client.PollFetches(ctx)
		check(fetches.Err())
		arrived.Add(int64(fetches.NumRecords()))
	}
}

// floodAsDeafProducer heeds no throttle time and waits for no response, so only the broker can hold it back.
func floodAsDeafProducer(arrived *atomic.Int64) {
	records := batchBytes / *size
	partitions := []kmsg.ProduceRequestTopicPartition{{Records: batchOf(records)}}
	request := &kmsg.ProduceRequest{Version: 8, Acks: -1, TimeoutMillis: int32(patience.Milliseconds())}
	request.Topics = []kmsg.ProduceRequestTopic{{Topic: *topic, Partitions: partitions}}
	frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID(flooder)).AppendRequest(nil, request, 0)

	connection := dial(*brokers)
	go func() {
		for {
			must(connection.Write(frame))
		}
	}()
	for {
		response := receive(connection, request).(*kmsg.ProduceResponse)
		check(kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode))
		arrived.Add(int64(records))
	}
}

// batchOf gives a batch with no producer id, which may be sent again and again.
func batchOf(records int) []byte {
	// Where the bytes begin that a batch's length and its checksum cover.
	const countedFrom, checkedFrom = 12, 21
	now, value := time.Now().UnixMilli(), newNoise().value(0)
	batch := kmsg.RecordBatch{Magic: 2, NumRecords: int32(records), LastOffsetDelta: int32(records - 1),
		FirstTimestamp: now, MaxTimestamp: now, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1}
	for n := range batch.NumRecords {
		record := kmsg.Record{OffsetDelta: n, Value: value}
		// A length of 0 takes one byte.
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		batch.Records = record.AppendTo(batch.Records)
	}
	draft := batch.AppendTo(nil)
	batch.Length = int32(len(draft) - countedFrom)
	batch.CRC = int32(crc32.Checksum(draft[checkedFrom:], crc32.MakeTable(crc32.Castagnoli)))
	return batch.AppendTo(nil)
}
