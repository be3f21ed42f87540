import com.netflix.conductor.client.automator.TaskRunnerConfigurer;
import com.netflix.conductor.client.http.TaskClient;
import com.netflix.conductor.client.worker.Worker;
import com.netflix.conductor.common.metadata.tasks.Task;
import com.netflix.conductor.common.metadata.tasks.TaskResult;
import io.orkes.conductor.client.ApiClient;
import java.util.List;
import java.util.Map;

/** A worker as the SDK's manual writes one. It is configured by the CONDUCTOR_* variables alone. */
public class CountWorker {
  public static void main(String[] args) {
    var workers = List.of(Worker.create("count", CountWorker::count));
    new TaskRunnerConfigurer.Builder(new TaskClient(new ApiClient()), workers).withThreadCount(1).build().init();
    System.out.println("Started");
  }

  static TaskResult count(Task task) {
    var input = task.getInputData();
    var serial = (Number) input.get("serial");
    var ratio = (Number) input.get("ratio");
    var result = new TaskResult(task);
    result.setStatus(TaskResult.Status.COMPLETED);
    result.setOutputData(Map.of(
        "serial", serial.longValue() + 2,
        "ratio", ratio.doubleValue() * 2,
        "text", input.get("text") + "!",
        "types", serial.getClass().getSimpleName() + " " + ratio.getClass().getSimpleName()));
    return result;
  }
}
