// Command with_go produces and consumes with one of three libraries, which its first argument names. See ../README.md.
package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"time"

	"github.com/IBM/sarama"
)

const (
	// Long enough for a busy machine: no test waits for a session to end.
	sessionTimeout    = time.Minute
	heartbeatInterval = 200 * time.Millisecond
	linger            = 100 * time.Millisecond
)

type record struct{ key, value []byte }

type library interface {
	// producer gives a function that sends records with this codec, and returns once all are acknowledged.
	producer(brokers []string, topic, codec string) func([]record)
	consume(running context.Context, brokers []string, topic, group, rebalancing string)
}

type transactional interface {
	transact(brokers []string, from, to, group string)
}

var libraries = map[string]library{
	"franz-go":      franzGo{},
	"kafka-go":      kafkaGo{},
	"sarama":        withSarama{version: sarama.DefaultVersion, exactlyOnce: true},
	"sarama-newest": withSarama{version: sarama.MaxVersion, exactlyOnce: true},
	"sarama-1.0":    withSarama{version: sarama.V1_0_0_0},
	"sarama-0.10":   withSarama{version: sarama.V0_10_2_0},
}

func main() {
	chosen, verb, brokers, rest := libraries[os.Args[1]], os.Args[2], strings.Split(os.Args[3], ","), os.Args[4:]
	switch verb {
	case "produce":
		produce(chosen, brokers, rest[0])
	case "consume":
		chosen.consume(untilEndOfInput(), brokers, rest[0], rest[1], rest[2])
	case "transact":
		chosen.(transactional).transact(brokers, rest[0], rest[1], rest[2])
	default:
		log.Fatalf("no such verb: %q", verb)
	}
}

func produce(chosen library, brokers []string, topic string) {
	producers, round := map[string]func([]record){}, map[string][]record{}
	eachLine(func(line string) {
		if words := strings.Fields(line); len(words) > 0 {
			round[words[0]] = append(round[words[0]], record{[]byte(words[1]), []byte(words[2])})
			return
		}
		for codec, records := range round {
			if producers[codec] == nil {
				producers[codec] = chosen.producer(brokers, topic, codec)
			}
			producers[codec](records)
			delete(round, codec)
		}
		fmt.Println("flushed")
	})
}

func eachLine(handle func(string)) {
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		handle(input.Text())
	}
}

func untilEndOfInput() context.Context {
	running, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		must(io.Copy(io.Discard, os.Stdin))
	}()
	return running
}

func sayPartitions(event string, partitions []int32) {
	for _, partition := range partitions {
		event += fmt.Sprint(" ", partition)
	}
	fmt.Println(event)
}

func sayRecord(codec, key, value []byte) {
	fmt.Printf("record %s %s %s\n", codec, key, value)
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
