package main

import (
	"context"
	"fmt"
	"log"

	"github.com/IBM/sarama"
)

// Sarama chooses its requests by the Kafka release that it is told of.
type withSarama struct {
	version     sarama.KafkaVersion
	exactlyOnce bool
}

func (library withSarama) config() *sarama.Config {
	sarama.Logger = log.Default()
	config := sarama.NewConfig()
	config.Version = library.version
	config.Producer.Return.Successes = true
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Interval = linger
	config.Consumer.Group.Session.Timeout = sessionTimeout
	config.Consumer.Group.Heartbeat.Interval = heartbeatInterval
	config.Net.TLS.Config = tlsConfig()
	config.Net.TLS.Enable = config.Net.TLS.Config != nil
	// For SCRAM it needs another library.
	config.Net.SASL.Enable, config.Net.SASL.User, config.Net.SASL.Password = mechanism == "PLAIN", user, password
	if library.exactlyOnce {
		config.Producer.Idempotent = true
		config.Producer.RequiredAcks = sarama.WaitForAll
		config.Net.MaxOpenRequests = 1
		config.Consumer.IsolationLevel = sarama.ReadCommitted
	}
	return config
}

func (library withSarama) producer(brokers []string, topic, codec string) func([]record) {
	config := library.config()
	check(config.Producer.Compression.UnmarshalText([]byte(codec)))
	producer := must(sarama.NewSyncProducer(brokers, config))
	return func(records []record) {
		var round []*sarama.ProducerMessage
		for _, each := range records {
			round = append(round, library.message(topic, []byte(codec), each))
		}
		check(producer.SendMessages(round))
	}
}

func (library withSarama) message(topic string, codec []byte, content record) *sarama.ProducerMessage {
	message := &sarama.ProducerMessage{Topic: topic}
	message.Key, message.Value = sarama.ByteEncoder(content.key), sarama.ByteEncoder(content.value)
	if library.version.IsAtLeast(sarama.V0_11_0_0) {
		message.Headers = []sarama.RecordHeader{{Key: []byte("codec"), Value: codec}}
	}
	return message
}

func (library withSarama) consume(running context.Context, brokers []string, topic, group, _ string) {
	handle := func(session sarama.ConsumerGroupSession, read *sarama.ConsumerMessage) {
		sayRecord(read.Headers[0].Value, read.Key, read.Value)
		session.MarkMessage(read, "")
	}
	library.serve(running, brokers, group, saramaHandler{topic, handle})
}

func (library withSarama) transact(brokers []string, from, to, group string) {
	config := library.config()
	config.Producer.Transaction.ID = group
	producer := must(sarama.NewSyncProducer(brokers, config))
	defer producer.Close()

	running, stop := context.WithCancel(context.Background())
	defer stop()
	messages := make(chan *sarama.ConsumerMessage)
	handle := func(_ sarama.ConsumerGroupSession, read *sarama.ConsumerMessage) { messages <- read }
	go library.serve(running, brokers, group, saramaHandler{from, handle})

	var read *sarama.ConsumerMessage
	eachLine(func(outcome string) {
		if read == nil {
			read = <-messages
		}
		check(producer.BeginTxn())
		_, _, err := producer.SendMessage(library.message(to, read.Headers[0].Value, record{read.Key, read.Value}))
		check(err)
		check(producer.AddMessageToTxn(read, group, nil))
		if outcome == "commit" {
			check(producer.CommitTxn())
			read = nil
		} else {
			check(producer.AbortTxn())
		}
		fmt.Println("ended")
	})
}

func (library withSarama) serve(running context.Context, brokers []string, group string, handler saramaHandler) {
	member := must(sarama.NewConsumerGroup(brokers, group, library.config()))
	// Each call lasts for one generation.
	for running.Err() == nil {
		if err := member.Consume(running, []string{handler.topic}, handler); running.Err() == nil {
			check(err)
		}
	}
	check(member.Close())
}

type saramaHandler struct {
	topic  string
	handle func(sarama.ConsumerGroupSession, *sarama.ConsumerMessage)
}

func (handler saramaHandler) Setup(session sarama.ConsumerGroupSession) error {
	sayPartitions("assigned", session.Claims()[handler.topic])
	return nil
}

func (handler saramaHandler) Cleanup(session sarama.ConsumerGroupSession) error {
	sayPartitions("revoked", session.Claims()[handler.topic])
	return nil
}

func (handler saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		handler.handle(session, message)
	}
	return nil
}
