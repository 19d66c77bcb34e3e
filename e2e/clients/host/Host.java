import com.google.gson.Gson;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Runs many small applications in one process. It reads one JSON command a line from standard input, prints one event a
 * line to standard output, and ends when its input closes. internal/dev/lab/clients.go is the other side.
 */
final class Host {
    /** What to start. The fields are those of lab.App. */
    record App(String framework, String broker, String group, String topic, String vhost, String queue, String worker,
            Map<String, String> properties, int commitEvery, boolean retryForever) {}

    /** The action is start, behave or stop. */
    record Command(String action, int id, App app, Handler.Behaviour behaviour) {}

    /** A running application. */
    interface Running {
        void stop() throws Exception;
    }

    /** Starts the applications of some frameworks. */
    interface Frameworks {
        Running start(App app, Handler handler) throws Exception;
    }

    private final Frameworks frameworks;
    private final Map<Integer, Running> running = new ConcurrentHashMap<>();

    Host(Frameworks frameworks) {
        this.frameworks = frameworks;
    }

    void serve() throws IOException {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            Command command = new Gson().fromJson(line, Command.class);
            new Thread(() -> obey(command)).start();
        }
        Runtime.getRuntime().halt(0);
    }

    private void obey(Command command) {
        Handler handler = Handler.of(command.id());
        try {
            handler.behave(command.behaviour());
            switch (command.action()) {
                case "start" -> running.put(command.id(), frameworks.start(command.app(), handler));
                case "stop" -> running.remove(command.id()).stop();
                default -> { }
            }
            handler.report("done", "");
        } catch (Exception e) {
            e.printStackTrace();
            handler.report("failed", e.toString().replace('\n', ' '));
        }
    }
}
