// Submits a job of three containers through Kafka, and follows it to its end. See docs/protocol.md.
//
//	go run . -brokers localhost:9092 sh -c 'echo $HEDDLE_INDEX'
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"log"
	"os"
	"os/user"
	"strings"
	"time"

	"github.com/hamba/avro/v2"
	"github.com/hamba/avro/v2/soe"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A member of a union is a record with one key, the member's full name.
type record = map[string]any

type reply struct {
	Answers []record `avro:"answers"`
	After   int64    `avro:"after"`
	Notices []record `avro:"notices"`
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	brokers := flag.String("brokers", "localhost:9092", "Kafka's brokers")
	prefix := flag.String("prefix", "heddle.", "the prefix of the cluster's topics")
	schemas := flag.String("schemas", "../../schemas", "the folder of the .avsc files")
	flag.Parse()
	calls := must(soe.NewCodec(must(avro.ParseFiles(*schemas + "/requests.avsc"))))
	replies := must(soe.NewCodec(must(avro.ParseFiles(*schemas + "/replies.avsc"))))

	ctx, id, topic := context.Background(), "go-"+rand.Text(), *prefix+"replies"
	kafka := must(kgo.NewClient(kgo.SeedBrokers(strings.Split(*brokers, ",")...)))
	request := record{"id": "main", "count": 3, "size": record{"cpuMilli": 100},
		"launch": record{"heddle.Launch": record{"command": flag.Args()}}}
	submit := record{"nonce": rand.Text(), "sentAtMs": time.Now().UnixMilli(), "requests": []record{request}}
	call := must(calls.Encode(record{
		"application": id, "user": must(user.Current()).Username, "body": record{"heddle.Submit": submit}}))

	// A job's notices come only once, so the place to read from is fixed before the job is sent.
	ends := must(kadm.NewClient(kafka).ListEndOffsets(ctx, topic))
	must(0, ends.Error())
	partitioner := kgo.StickyKeyPartitioner(nil).ForTopic(topic)
	own := int32(partitioner.Partition(&kgo.Record{Key: []byte(id)}, len(ends[topic])))
	kafka.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: {own: kgo.NewOffset().At(ends[topic][own].Offset)}})

	accepted, received, sentAt := false, int64(0), time.Time{}
	for {
		if !accepted && time.Since(sentAt) >= 2*time.Second {
			must(kafka.ProduceSync(ctx, &kgo.Record{Topic: *prefix + "requests", Key: []byte(id), Value: call}).First())
			sentAt = time.Now()
		}
		wait, cancel := context.WithTimeout(ctx, time.Second)
		messages := kafka.PollFetches(wait).Records()
		cancel()
		for _, message := range messages {
			if string(message.Key) != id {
				continue
			}
			var next reply
			must(0, replies.Decode(message.Value, &next))
			for _, answer := range next.Answers {
				if refused, ok := answer["heddle.Refused"].(record); ok {
					log.Fatalf("%s: %s", refused["reason"], refused["message"])
				}
				if !accepted {
					fmt.Println("accepted", id)
				}
				accepted = true
			}
			for index, notice := range next.Notices {
				if number := next.After + int64(index) + 1; number > received {
					received = number
					show(notice)
				}
			}
		}
	}
}

func show(notice record) {
	if ended, ok := notice["heddle.Ended"].(record); ok {
		fmt.Println("index", ended["index"], ended["reason"])
	}
	if finished, ok := notice["heddle.Finished"].(record); ok {
		fmt.Println("finished", finished["outcome"], finished["message"])
		if finished["outcome"] != "SUCCEEDED" {
			os.Exit(1)
		}
		os.Exit(0)
	}
}
