// Submits a job of three containers through Kafka, and follows it to its end. See docs/protocol.md.
//
//   mvn -q dependency:copy-dependencies
//   java -cp 'target/dependency/*' SubmitJob.java localhost:9092 heddle. sh -c 'echo $HEDDLE_INDEX'

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.generic.GenericRecordBuilder;
import org.apache.avro.message.BinaryMessageDecoder;
import org.apache.avro.message.BinaryMessageEncoder;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.common.utils.Utils;

public class SubmitJob {
  static final Schema.Parser SCHEMAS = new Schema.Parser();

  /** A record of requests.avsc. The fields that are not named take their defaults. */
  static GenericRecord record(String type, Map<String, Object> fields) {
    var builder = new GenericRecordBuilder(SCHEMAS.getTypes().get("heddle." + type));
    fields.forEach(builder::set);
    return builder.build();
  }

  @SuppressWarnings("unchecked")
  static List<GenericRecord> list(GenericRecord record, String field) {
    return (List<GenericRecord>) record.get(field);
  }

  public static void main(String[] args) throws Exception {
    String prefix = args[1], id = "java-" + UUID.randomUUID();
    var calls = new BinaryMessageEncoder<GenericRecord>(GenericData.get(), SCHEMAS.parse(new File("../../schemas/requests.avsc")));
    var replies = new BinaryMessageDecoder<GenericRecord>(GenericData.get(), SCHEMAS.parse(new File("../../schemas/replies.avsc")));

    var launch = record("Launch", Map.of("command", List.of(args).subList(2, args.length)));
    var size = record("Resources", Map.of("cpuMilli", 100));
    var request = record("Request", Map.of("id", "main", "count", 3, "size", size, "launch", launch));
    var submit = record("Submit", Map.of(
        "nonce", UUID.randomUUID().toString(), "sentAtMs", System.currentTimeMillis(), "requests", List.of(request)));
    var call = record("Call", Map.of("application", id, "user", System.getProperty("user.name"), "body", submit));

    Map<String, Object> settings = Map.of("bootstrap.servers", args[0]);
    var producer = new KafkaProducer<>(settings, new StringSerializer(), new ByteArraySerializer());
    var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new ByteArrayDeserializer());

    // A job's notices come only once, so the place to read from is fixed before the job is sent.
    int partitions = consumer.partitionsFor(prefix + "replies").size();
    var own = new TopicPartition(prefix + "replies", Utils.toPositive(Utils.murmur2(id.getBytes(UTF_8))) % partitions);
    consumer.assign(List.of(own));
    consumer.seek(own, consumer.endOffsets(List.of(own)).get(own));

    boolean accepted = false;
    for (long received = 0, sendAt = System.nanoTime(); ; ) {
      if (!accepted && System.nanoTime() - sendAt >= 0) {
        producer.send(new ProducerRecord<>(prefix + "requests", id, calls.encode(call).array())).get();
        sendAt = System.nanoTime() + Duration.ofSeconds(2).toNanos();
      }
      for (var message : consumer.poll(Duration.ofSeconds(1))) {
        if (!id.equals(message.key())) continue;
        var reply = replies.decode(message.value());
        for (var answer : list(reply, "answers")) {
          if (answer.getSchema().getName().equals("Refused")) {
            System.err.println(answer.get("reason") + ": " + answer.get("message"));
            System.exit(1);
          }
          if (!accepted) System.out.println("accepted " + id);
          accepted = true;
        }
        long number = (Long) reply.get("after");
        for (var notice : list(reply, "notices")) {
          if (++number <= received) continue;
          received = number;
          switch (notice.getSchema().getName()) {
            case "Ended" -> System.out.println("index " + notice.get("index") + " " + notice.get("reason"));
            case "Finished" -> {
              System.out.println("finished " + notice.get("outcome") + " " + notice.get("message"));
              System.exit(notice.get("outcome").toString().equals("SUCCEEDED") ? 0 : 1);
            }
            default -> {}
          }
        }
      }
    }
  }
}
