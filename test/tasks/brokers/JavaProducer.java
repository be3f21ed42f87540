import java.util.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Writes what only Kafka's own producer can. Takes the server, and a topic each for compression, transactions and keys. */
public class JavaProducer {
  public static void main(String[] args) throws Exception {
    for (var compression : List.of("gzip", "snappy", "lz4", "zstd"))
      try (var producer = open(args[0], "compression.type", compression)) {
        // All but gzip need several blocks for this.
        producer.send(new ProducerRecord<>(args[1], compression.repeat(40_000).getBytes())).get();
      }
    try (var producer = open(args[0], "transactional.id", args[2])) {
      producer.initTransactions();
      for (var fate : List.of("committed 1", "aborted", "committed 2", "aborted")) {
        producer.beginTransaction();
        producer.send(new ProducerRecord<>(args[2], fate.getBytes())).get();
        if (fate.equals("aborted")) producer.abortTransaction();
        else producer.commitTransaction();
      }
    }
    try (var producer = open(args[0], "acks", "all")) {
      producer.send(new ProducerRecord<>(args[2], "plain".getBytes()));
      var binary = new byte[] {(byte) 0xff, 0, 1};
      var tombstone = new ProducerRecord<byte[], byte[]>(args[1], binary, null);
      tombstone.headers().add("trace", binary).add("none", null);
      producer.send(tombstone);
      for (int n = 0; n < 24; n++) {
        var key = ("é".repeat(n % 3) + "order".repeat(n % 4) + n).getBytes("UTF-8");
        producer.send(new ProducerRecord<>(args[3], key, "java".getBytes()));
      }
    }
  }

  static Producer<byte[], byte[]> open(String server, String setting, String value) {
    Map<String, Object> settings = Map.of("bootstrap.servers", server, setting, value);
    return new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
  }
}
