package main

import (
	"encoding/binary"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// hold opens connections that each ask what a new client asks, and keeps them until its standard input ends.
// Then each asks again, which shows that the server has kept it too.
func hold() any {
	address, _, _ := strings.Cut(*brokers, ",")
	versions := kmsg.NewPtrApiVersionsRequest()
	metadata := &kmsg.MetadataRequest{Version: 4, Topics: []kmsg.MetadataRequestTopic{}}
	dialer := net.Dialer{Timeout: patience, KeepAlive: -1}

	began := time.Now()
	connections := make([]net.Conn, *count)
	for n := range connections {
		connections[n] = must(dialer.Dial("tcp", address))
		// Otherwise each would keep its port for a minute after the end.
		check(connections[n].(*net.TCPConn).SetLinger(0))
		call(connections[n], versions)
		call(connections[n], metadata)
	}
	result := timed{time.Since(began).Seconds()}

	announce()
	must(io.Copy(io.Discard, os.Stdin))
	for _, connection := range connections {
		call(connection, versions)
	}
	return result
}

func call(connection net.Conn, request kmsg.Request) {
	check(connection.SetDeadline(time.Now().Add(patience)))
	must(connection.Write(kmsg.NewRequestFormatter(kmsg.FormatterClientID("idle")).AppendRequest(nil, request, 0)))
	receive(connection, request)
}

// receive reads the next response, of a version whose header has no tags.
func receive(connection net.Conn, request kmsg.Request) kmsg.Response {
	const correlationBytes = 4
	var length uint32
	check(binary.Read(connection, binary.BigEndian, &length))
	frame, response := make([]byte, length), request.ResponseKind()
	must(io.ReadFull(connection, frame))
	check(response.ReadFrom(frame[correlationBytes:]))
	return response
}
