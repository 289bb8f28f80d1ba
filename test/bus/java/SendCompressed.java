import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Sends a file's lines once in each codec. Its arguments are the brokers, the topic and the file. */
public class SendCompressed {
  public static void main(String[] args) throws Exception {
    for (String codec : List.of("gzip", "snappy", "lz4", "zstd")) {
      Map<String, Object> settings =
          Map.of("bootstrap.servers", args[0], "compression.type", codec, "batch.size", 900_000, "linger.ms", 10_000);
      try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
        for (String line : Files.readAllLines(Path.of(args[2]))) producer.send(new ProducerRecord<>(args[1], line));
      }
    }
  }
}
