package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

type franzGo struct{}

var franzGoCodecs = map[string]kgo.CompressionCodec{
	"gzip":   kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(),
	"lz4":    kgo.Lz4Compression(),
	"zstd":   kgo.ZstdCompression(),
}

var franzGoBalancers = map[string]kgo.GroupBalancer{
	"eager":       kgo.RangeBalancer(),
	"cooperative": kgo.CooperativeStickyBalancer(),
}

var franzGoMechanisms = map[string]sasl.Mechanism{
	"PLAIN":         plain.Auth{User: user, Pass: password}.AsMechanism(),
	"SCRAM-SHA-256": scram.Auth{User: user, Pass: password}.AsSha256Mechanism(),
	"SCRAM-SHA-512": scram.Auth{User: user, Pass: password}.AsSha512Mechanism(),
}

func franzGoOptions(brokers []string, more ...kgo.Opt) []kgo.Opt {
	if mechanism != "" {
		more = append(more, kgo.SASL(franzGoMechanisms[mechanism]))
	}
	if config := tlsConfig(); config != nil {
		more = append(more, kgo.DialTLSConfig(config))
	}
	return append(more,
		kgo.SeedBrokers(brokers...),
		kgo.WithLogger(kgo.BasicLogger(os.Stderr, kgo.LogLevelInfo, nil)),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.SessionTimeout(sessionTimeout),
		kgo.HeartbeatInterval(heartbeatInterval),
	)
}

func (franzGo) producer(brokers []string, topic, codec string) func([]record) {
	client := must(kgo.NewClient(franzGoOptions(brokers, kgo.ProducerBatchCompression(franzGoCodecs[codec]))...))
	// Producing would try a wrong password for ever.
	if mechanism != "" {
		check(client.Ping(context.Background()))
	}
	headers := []kgo.RecordHeader{{Key: "codec", Value: []byte(codec)}}
	return func(records []record) {
		var round []*kgo.Record
		for _, each := range records {
			round = append(round, &kgo.Record{Topic: topic, Key: each.key, Value: each.value, Headers: headers})
		}
		check(client.ProduceSync(context.Background(), round...).FirstErr())
	}
}

func (franzGo) consume(running context.Context, brokers []string, topic, group, rebalancing string) {
	report := func(event string) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, moved map[string][]int32) { sayPartitions(event, moved[topic]) }
	}
	client := must(kgo.NewClient(franzGoOptions(brokers,
		kgo.ConsumeTopics(topic),
		kgo.ConsumerGroup(group),
		kgo.Balancers(franzGoBalancers[rebalancing]),
		kgo.DisableAutoCommit(),
		kgo.OnPartitionsAssigned(report("assigned")),
		kgo.OnPartitionsRevoked(report("revoked")),
	)...))
	defer client.Close()
	for {
		fetches := client.PollFetches(running)
		if running.Err() != nil {
			return
		}
		check(fetches.Err())
		fetches.EachRecord(func(each *kgo.Record) { sayRecord(each.Headers[0].Value, each.Key, each.Value) })
		check(client.CommitUncommittedOffsets(context.Background()))
	}
}

func (franzGo) transact(brokers []string, from, to, group string) {
	session := must(kgo.NewGroupTransactSession(
		franzGoOptions(brokers, kgo.TransactionalID(group), kgo.ConsumerGroup(group), kgo.ConsumeTopics(from))...,
	))
	defer session.Close()
	always := context.Background()
	eachLine(func(outcome string) {
		// After an abort, the session itself goes back to the committed offsets.
		fetches := session.PollRecords(always, 1)
		check(fetches.Err())
		read := fetches.Records()[0]
		check(session.Begin())
		copied := &kgo.Record{Topic: to, Key: read.Key, Value: read.Value, Headers: read.Headers}
		check(session.ProduceSync(always, copied).FirstErr())
		commit := outcome == "commit"
		if must(session.End(always, kgo.TransactionEndTry(commit))) != commit {
			log.Panic("the session aborted by itself")
		}
		fmt.Println("ended")
	})
}
