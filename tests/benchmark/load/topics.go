package main

import (
	"flag"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var (
	copies   = flag.Int("copies", 1, "create: the replication factor")
	settings = flag.String("settings", "", "create, configure: the topic's settings, as KEY=VALUE,...")
)

// create returns once every partition is served.
func create() any {
	began := time.Now()
	wanted := kmsg.CreateTopicsRequestTopic{Topic: *topic, NumPartitions: int32(*partitions), ReplicationFactor: int16(*copies)}
	for key, value := range eachSetting {
		wanted.Configs = append(wanted.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, wanted)
	check(kerr.ErrorForCode(must(request.RequestWith(ctx, connect())).Topics[0].ErrorCode))
	awaitEnds()
	return timed{time.Since(began).Seconds()}
}

func configure() any {
	began := time.Now()
	changed := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: *topic}
	for key, value := range eachSetting {
		changed.Configs = append(changed.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: key, Value: &value})
	}
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources = append(request.Resources, changed)
	check(kerr.ErrorForCode(must(request.RequestWith(ctx, connect())).Resources[0].ErrorCode))
	return timed{time.Since(began).Seconds()}
}

func remove() any {
	began := time.Now()
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.TimeoutMillis = int32(patience.Milliseconds())
	request.TopicNames, request.Topics = []string{*topic}, []kmsg.DeleteTopicsRequestTopic{{Topic: topic}}
	check(kerr.ErrorForCode(must(request.RequestWith(ctx, connect())).Topics[0].ErrorCode))
	return timed{time.Since(began).Seconds()}
}

func eachSetting(yield func(key, value string) bool) {
	for setting := range strings.SplitSeq(*settings, ",") {
		if key, value, found := strings.Cut(setting, "="); found && !yield(key, value) {
			return
		}
	}
}

// awaitEnds gives each partition's next offset, as soon as all have a leader that answers.
func awaitEnds() []int64 {
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		ends, err := listEnds()
		if err == nil {
			return ends
		}
		if time.Now().After(deadline) {
			log.Fatal(err)
		}
	}
}

func listEnds() ([]int64, error) {
	const latest = -1
	asked := kmsg.ListOffsetsRequestTopic{Topic: *topic}
	for index := range int32(*partitions) {
		partition := kmsg.NewListOffsetsRequestTopicPartition()
		partition.Partition, partition.Timestamp = index, latest
		asked.Partitions = append(asked.Partitions, partition)
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = append(request.Topics, asked)

	// A client that had asked before would trust its stale metadata for seconds.
	client := connect()
	defer client.Close()
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	ends, answered := make([]int64, *partitions), 0
	for _, listed := range response.Topics {
		for _, partition := range listed.Partitions {
			if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
				return nil, err
			}
			ends[partition.Partition] = partition.Offset
			answered++
		}
	}
	if answered != len(ends) {
		return nil, fmt.Errorf("%d of %d partitions are served", answered, len(ends))
	}
	return ends, nil
}
