import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Makes a real broker refuse the topic settings that Confluent Cloud and MSK Serverless document as fixed. */
public class FixedSettingsPolicy implements CreateTopicPolicy {
  private static final Set<String> FIXED =
      Set.of("compression.type", "min.insync.replicas", "unclean.leader.election.enable", "segment.ms");

  @Override
  public void validate(RequestMetadata request) {
    if (request.configs().keySet().stream().anyMatch(FIXED::contains)) {
      throw new PolicyViolationException("A setting is not editable");
    }
    if (request.numPartitions() > 100) throw new PolicyViolationException("Too many partitions");
  }

  @Override
  public void configure(Map<String, ?> settings) {}

  @Override
  public void close() {}
}
