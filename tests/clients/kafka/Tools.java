import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.InputStreamReader;
import java.lang.reflect.InvocationTargetException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.common.utils.Exit;

/** Runs Kafka's tools one after another in one JVM, which saves seconds on each. See ../README.md. */
public class Tools {
    /** Unwinds a tool that asks for the JVM to end. Some tools print it, so it has no stack trace. */
    private static class Exited extends Error {
        Exited() {
            super("the tool has ended", null, false, false);
        }
    }

    public static void main(String[] args) throws Exception {
        var commands = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line; (line = commands.readLine()) != null; ) {
            var commandAndInput = line.split(" < ", 2);
            var input = commandAndInput.length == 2 ? commandAndInput[1].replace(' ', '\n') : "";
            System.setIn(new ByteArrayInputStream(input.getBytes(UTF_8)));
            var words = commandAndInput[0].split(" ");
            var code = run(words[0], Arrays.copyOfRange(words, 1, words.length));
            System.out.println("\nexit " + code);
        }
    }

    private static int run(String tool, String[] arguments) throws ReflectiveOperationException {
        // A tool that catches Exited may ask again, with another code. The first is the one that would have counted.
        var code = new CompletableFuture<Integer>();
        Exit.setExitProcedure((status, message) -> {
            code.complete(status);
            throw new Exited();
        });
        var hooks = new ArrayList<Runnable>();
        Exit.setShutdownHookAdder((name, hook) -> hooks.add(hook));
        try {
            Class.forName(tool).getMethod("main", String[].class).invoke(null, (Object) arguments);
        } catch (InvocationTargetException failure) {
            if (code.complete(1)) {
                failure.getCause().printStackTrace();
            }
        }
        hooks.forEach(Runnable::run);
        return code.getNow(0);
    }
}
