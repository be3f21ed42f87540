import com.fasterxml.jackson.databind.ObjectMapper;
import com.netflix.conductor.client.exception.ConductorClientException;
import io.orkes.conductor.client.ApiClient;
import io.orkes.conductor.client.OrkesClients;
import java.io.File;
import java.util.List;

/** Stores each value of the JSON file that it is given under its name, and prints what it then learns of secrets. */
public class ManageSecrets {
  public static void main(String[] args) throws Exception {
    var json = new ObjectMapper();
    var secrets = new OrkesClients(new ApiClient()).getSecretClient();
    json.readTree(new File(args[0])).fields()
        .forEachRemaining(entry -> secrets.putSecret(entry.getValue().asText(), entry.getKey()));
    var before = secrets.secretExists("gone");
    secrets.deleteSecret("gone");
    String refusal;
    try {
      refusal = secrets.getSecret("plain");
    } catch (ConductorClientException error) {
      refusal = error.getMessage();
    }
    System.out.println(
        json.writeValueAsString(List.of(before, secrets.secretExists("gone"), secrets.listAllSecretNames(), refusal)));
    System.exit(0);
  }
}
