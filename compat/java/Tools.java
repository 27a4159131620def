import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import org.apache.kafka.common.utils.internals.Exit;

/**
 * Runs Kafka's tools in turn, in one JVM. Each line of input is a class below org.apache.kafka.tools and its
 * arguments, separated by tabs. The answer is what the tool printed, then "exit N" unless N is 0, then a zero byte.
 */
public final class Tools {
    private static final ByteArrayOutputStream printed = new ByteArrayOutputStream();
    private static String answer;

    public static void main(String[] args) throws IOException, ReflectiveOperationException {
        PrintStream answers = System.out;
        PrintStream capture = new PrintStream(printed, true, StandardCharsets.UTF_8);
        System.setOut(capture);
        System.setErr(capture);
        Exit.setExitProcedure((status, message) -> {
            end(status);
            throw new Error("the tool has exited");
        });
        BufferedReader commands = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String command; (command = commands.readLine()) != null; ) {
            printed.reset();
            answer = null;
            run(command.split("\t"));
            answers.print(answer + "\0");
            answers.flush();
        }
    }

    private static void run(String[] words) throws ReflectiveOperationException {
        Object arguments = Arrays.copyOfRange(words, 1, words.length);
        try {
            Class.forName("org.apache.kafka.tools." + words[0]).getMethod("main", String[].class).invoke(null, arguments);
            end(0);
        } catch (InvocationTargetException thrown) {
            System.err.println(thrown.getCause());
            end(1);
        } catch (ClassNotFoundException unknown) {
            System.err.println(unknown);
            end(1);
        }
    }

    /** Only the first call counts: a tool may catch the error that stands for its exit, and go on. */
    private static void end(int status) {
        if (answer == null) {
            answer = printed.toString(StandardCharsets.UTF_8) + (status == 0 ? "" : "\nexit " + status);
        }
    }
}
