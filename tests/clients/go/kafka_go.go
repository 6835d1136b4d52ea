package main

import (
	"context"
	"errors"
	"log"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl/plain"
)

type kafkaGo struct{}

var kafkaGoCodecs = map[string]kafka.Compression{
	"gzip":   kafka.Gzip,
	"snappy": kafka.Snappy,
	"lz4":    kafka.Lz4,
	"zstd":   kafka.Zstd,
}

func kafkaGoDialer() *kafka.Dialer {
	dialer := &kafka.Dialer{Timeout: sessionTimeout, TLS: tlsConfig()}
	// For SCRAM it needs another library.
	if mechanism == "PLAIN" {
		dialer.SASLMechanism = plain.Mechanism{Username: user, Password: password}
	}
	return dialer
}

func (kafkaGo) producer(brokers []string, topic, codec string) func([]record) {
	dialer := kafkaGoDialer()
	writer := &kafka.Writer{
		Addr:         kafka.TCP(brokers...),
		Transport:    &kafka.Transport{DialTimeout: dialer.Timeout, TLS: dialer.TLS, SASL: dialer.SASLMechanism},
		Topic:        topic,
		Compression:  kafkaGoCodecs[codec],
		RequiredAcks: kafka.RequireAll,
		BatchTimeout: linger,
		// It is not idempotent, so it must not take a busy machine's delay for a failure.
		WriteTimeout: sessionTimeout,
	}
	headers := []kafka.Header{{Key: "codec", Value: []byte(codec)}}
	return func(records []record) {
		var round []kafka.Message
		for _, each := range records {
			round = append(round, kafka.Message{Key: each.key, Value: each.value, Headers: headers})
		}
		check(writer.WriteMessages(context.Background(), round...))
	}
}

// A Reader with a GroupID does just this, but does not tell which partitions it holds.
func (kafkaGo) consume(running context.Context, brokers []string, topic, group, _ string) {
	member := must(kafka.NewConsumerGroup(kafka.ConsumerGroupConfig{
		ID:                group,
		Brokers:           brokers,
		Dialer:            kafkaGoDialer(),
		Topics:            []string{topic},
		SessionTimeout:    sessionTimeout,
		HeartbeatInterval: heartbeatInterval,
		Timeout:           sessionTimeout,
		ErrorLogger:       log.Default(),
	}))
	defer member.Close()
	for {
		generation, err := member.Next(running)
		if running.Err() != nil {
			return
		}
		// After these, the library joins again by itself.
		var failure kafka.Error
		if errors.As(err, &failure) && (failure.Temporary() || failure == kafka.RebalanceInProgress) {
			continue
		}
		check(err)
		for _, assigned := range generation.Assignments[topic] {
			// A reader closes only once its fetch has returned, which by default takes 10 seconds.
			config := kafka.ReaderConfig{Brokers: brokers, Topic: topic, Partition: assigned.ID, MaxWait: time.Second}
			config.Dialer = kafkaGoDialer()
			reader := kafka.NewReader(config)
			check(reader.SetOffset(assigned.Offset))
			generation.Start(func(held context.Context) { readPartition(held, reader, generation) })
		}
	}
}

func readPartition(held context.Context, reader *kafka.Reader, generation *kafka.Generation) {
	defer reader.Close()
	partition := []int32{int32(reader.Config().Partition)}
	sayPartitions("assigned", partition)
	defer sayPartitions("revoked", partition)
	for {
		read, err := reader.FetchMessage(held)
		if held.Err() != nil {
			return
		}
		check(err)
		sayRecord(read.Headers[0].Value, read.Key, read.Value)
		if next := read.Offset + 1; next == read.HighWaterMark {
			check(generation.CommitOffsets(map[string]map[int]int64{read.Topic: {read.Partition: next}}))
		}
	}
}
