package main

import (
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	groupClients = 32
	// No member sends heartbeats, and none may expire.
	sessionMillis = 10 * 60 * 1000
)

// groups makes groups of one member, which joins, commits an offset and fetches it. Then it lists them.
func groups() any {
	// The first group creates the topic of offsets, a fixed cost that would flatter the larger of two runs.
	admin := connect()
	useGroup(admin, *count)

	began := time.Now()
	var all sync.WaitGroup
	for first := range groupClients {
		all.Go(func() {
			client := connect()
			for n := first; n < *count; n += groupClients {
				useGroup(client, n)
			}
		})
	}
	all.Wait()
	listed := must(kmsg.NewPtrListGroupsRequest().RequestWith(ctx, admin))
	if len(listed.Groups) != *count+1 {
		log.Fatalf("%d groups were made, and %d listed", *count+1, len(listed.Groups))
	}
	return timed{time.Since(began).Seconds()}
}

func useGroup(client *kgo.Client, n int) {
	group, offset := fmt.Sprint("group-", n), int64(n)
	member, generation := join(client, group)

	partition := kmsg.NewOffsetCommitRequestTopicPartition()
	partition.Offset = offset
	commit := kmsg.NewPtrOffsetCommitRequest()
	commit.Group, commit.MemberID, commit.Generation = group, member, generation
	commit.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: *topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{partition}}}
	check(kerr.ErrorForCode(must(commit.RequestWith(ctx, client)).Topics[0].Partitions[0].ErrorCode))

	fetch := kmsg.NewPtrOffsetFetchRequest()
	fetch.Group = group
	fetched := must(fetch.RequestWith(ctx, client))
	check(kerr.ErrorForCode(fetched.ErrorCode))
	if len(fetched.Topics) != 1 || fetched.Topics[0].Partitions[0].Offset != offset {
		log.Fatalf("%s committed %d, and fetched %+v", group, offset, fetched.Topics)
	}
}

func join(client *kgo.Client, group string) (member string, generation int32) {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{*topic}}
	request := kmsg.NewPtrJoinGroupRequest()
	request.Group, request.ProtocolType = group, "consumer"
	request.SessionTimeoutMillis, request.RebalanceTimeoutMillis = sessionMillis, sessionMillis
	request.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}}
	joined := must(request.RequestWith(ctx, client))
	if joined.ErrorCode == kerr.MemberIDRequired.Code {
		request.MemberID = joined.MemberID
		joined = must(request.RequestWith(ctx, client))
	}
	check(kerr.ErrorForCode(joined.ErrorCode))

	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: *topic, Partitions: []int32{0}}}}
	assign := kmsg.NewPtrSyncGroupRequest()
	assign.Group, assign.MemberID, assign.Generation = group, joined.MemberID, joined.Generation
	assign.ProtocolType, assign.Protocol = joined.ProtocolType, joined.Protocol
	assign.GroupAssignment = []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: assignment.AppendTo(nil)}}
	check(kerr.ErrorForCode(must(assign.RequestWith(ctx, client)).ErrorCode))
	return joined.MemberID, joined.Generation
}
