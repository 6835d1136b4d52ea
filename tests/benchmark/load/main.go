// Load is the benchmark's client, the same for every system.
//
//	load VERB -brokers ADDRESSES -topic NAME [FLAG...]
//
// It does one thing, and prints its result as a line of JSON. Any error ends it, as does a record that differs from
// what was written.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// How long any wait for a server may last.
const patience = 2 * time.Minute

var verbs = map[string]func() any{
	"create":    create,
	"configure": configure,
	"delete":    remove,
	"stream":    stream,
	"read":      read,
	"hold":      hold,
	"groups":    groups,
	"limit":     limit,
	"flood":     flood,
}

var (
	brokers    = flag.String("brokers", "", "bootstrap addresses")
	topic      = flag.String("topic", "", "the topic's name")
	partitions = flag.Int("partitions", 16, "the topic's partitions")
	size       = flag.Int("size", 1024, "bytes in a record's value")
	count      = flag.Int("count", 0, "how many records, connections or groups")
	tallyFile  = flag.String("tally", "", "where stream notes what it wrote, for read to check")
)

var ctx = context.Background()

// A result with nothing to it but the time taken.
type timed struct {
	Seconds float64 `json:"seconds"`
}

func main() {
	if len(os.Args) < 2 || verbs[os.Args[1]] == nil {
		log.Fatal("usage: load create|configure|delete|stream|read|hold|groups|limit|flood [FLAG...]")
	}
	check(flag.CommandLine.Parse(os.Args[2:]))
	boundHeap()
	check(json.NewEncoder(os.Stdout).Encode(verbs[os.Args[1]]()))
}

func connect(options ...kgo.Opt) *kgo.Client {
	options = append(options, kgo.SeedBrokers(strings.Split(*brokers, ",")...), kgo.DialTLSConfig(tlsConfig()))
	return must(kgo.NewClient(options...))
}

// announce tells the driver that a verb which goes on until its standard input ends is under way.
func announce() {
	fmt.Println("ready")
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
