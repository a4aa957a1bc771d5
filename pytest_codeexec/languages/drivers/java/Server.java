// Compiles Java or Scala for one request after another. compilers/warm.py has the form of requests.
// Each request has a compiler of its own. Only javac's index of the libraries is kept.

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.source.tree.*;
import com.sun.source.util.JavacTask;
import java.io.*;
import java.net.URI;
import java.nio.file.*;
import java.util.*;
import javax.lang.model.element.Modifier;
import javax.tools.*;

public class Server {
    static final Path BUILT = Path.of("built");
    static final ByteArrayOutputStream SCALAC_SAID = new ByteArrayOutputStream();
    // No annotation processor may run here. Inline concatenation spares each run a slow bootstrap.
    static final List<String> JAVAC_OPTIONS = List.of(
            "-proc:none", "-Xlint:none", "-implicit:none", "-XDstringConcat=inline", "-d", "built");
    static final JavaCompiler JAVAC = ToolProvider.getSystemJavaCompiler();
    static final JavaFileManager LIBRARIES = JAVAC.getStandardFileManager(null, null, UTF_8);

    /** The argument, if there is one, is a Java file whose classes go with every program. */
    public static void main(String[] arguments) throws Exception {
        Files.createDirectory(BUILT);
        if (arguments.length > 0) compileJava(Files.readString(Path.of(arguments[0])));
        Map<String, byte[]> launcher = takeBuilt();
        InputStream requests = new BufferedInputStream(System.in);
        PrintStream replies = System.out;
        for (byte[] request; (request = readField(requests)) != null; replies.flush()) {
            InputStream fields = new ByteArrayInputStream(request);
            Map<String, byte[]> files = new LinkedHashMap<>();
            for (byte[] name; (name = readField(fields)) != null; ) {
                files.put(new String(name, UTF_8), readField(fields));
            }
            byte[] java = files.get("Sample.java");
            String errors = java == null ? compileScala(files) : compileJava(new String(java, UTF_8));
            Map<String, byte[]> made = takeBuilt();
            launcher.forEach(made::putIfAbsent);
            if (errors != null) made.put("errors", errors.getBytes(UTF_8));
            var reply = new ByteArrayOutputStream();
            for (var file : made.entrySet()) {
                writeField(reply, file.getKey().getBytes(UTF_8));
                writeField(reply, file.getValue());
            }
            writeField(replies, reply.toByteArray());
        }
    }

    /** Returns the files that a compiler has made, and deletes them. */
    static Map<String, byte[]> takeBuilt() throws IOException {
        Map<String, byte[]> made = new HashMap<>();
        for (Path file : Files.walk(BUILT).skip(1).sorted(Comparator.reverseOrder()).toArray(Path[]::new)) {
            String name = BUILT.relativize(file).toString();
            if (Files.isRegularFile(file)) made.put(name, Files.readAllBytes(file));
            Files.delete(file);
        }
        return made;
    }

    /** Returns the errors, or null. Scala is named only in strings, so Java does not need it. */
    static String compileScala(Map<String, byte[]> files) throws Exception {
        List<String> words = new ArrayList<>(List.of("-usejavacp", "-nowarn", "-d", "built"));
        for (var file : files.entrySet()) {
            words.add(Files.write(Path.of(file.getKey()), file.getValue()).toString());
        }
        SCALAC_SAID.reset();
        System.setOut(new PrintStream(SCALAC_SAID, true, UTF_8));
        System.setErr(System.out);
        Object scalac = Class.forName("scala.tools.nsc.MainClass").getConstructor().newInstance();
        try {
            Object arguments = words.toArray(new String[0]);
            scalac.getClass().getMethod("process", String[].class).invoke(scalac, arguments);
        } catch (java.lang.reflect.InvocationTargetException crash) {
            if (!(crash.getCause() instanceof StackOverflowError)) throw crash;
            return "error: the program is nested too deeply";
        }
        String said = SCALAC_SAID.toString(UTF_8);
        return said.contains("error: ") ? said : null;
    }

    /** Returns the first error, or null. Besides the classes it makes the file `mains`. */
    static String compileJava(String source) throws IOException {
        var said = new DiagnosticCollector<JavaFileObject>();
        var task = (JavacTask) JAVAC.getTask(
                Writer.nullWriter(), LIBRARIES, said, JAVAC_OPTIONS, null, List.of(file(source)));
        try {
            Files.writeString(BUILT.resolve("mains"), mains(task.parse().iterator().next()));
            if (firstError(said) == null) task.generate();
        } catch (IllegalStateException crash) {
            if (crash.getCause() instanceof StackOverflowError) return "0: nested too deeply";
            if (firstError(said) == null) throw crash;
        }
        return firstError(said);
    }

    static String firstError(DiagnosticCollector<JavaFileObject> said) {
        for (var message : said.getDiagnostics()) {
            if (message.getKind() != Diagnostic.Kind.ERROR) continue;
            return message.getLineNumber() + ": " + message.getMessage(Locale.ROOT).replaceAll("\\s+", " ");
        }
        return null;
    }

    /** Two lines: the last class with a `main`, which is the tests', and the one for `java` to run. */
    static String mains(CompilationUnitTree unit) {
        String prefix = unit.getPackageName() == null ? "" : unit.getPackageName() + ".";
        String last = "Main", preferred = null;
        for (Tree type : unit.getTypeDecls()) {
            if (!(type instanceof ClassTree)) continue;
            ClassTree declared = (ClassTree) type;
            for (Tree member : declared.getMembers()) {
                if (!(member instanceof MethodTree)) continue;
                if (!((MethodTree) member).getName().contentEquals("main")) continue;
                last = prefix + declared.getSimpleName();
                boolean isPublic = declared.getModifiers().getFlags().contains(Modifier.PUBLIC);
                if (isPublic || last.equals("Main")) preferred = last;
            }
        }
        return last + "\n" + (preferred == null ? last : preferred);
    }

    /** A source that has whatever name its public class asks for. */
    static JavaFileObject file(String source) {
        return new SimpleJavaFileObject(URI.create("memory:/Sample.java"), JavaFileObject.Kind.SOURCE) {
            public CharSequence getCharContent(boolean ignoreErrors) {
                return source;
            }

            public boolean isNameCompatible(String name, Kind kind) {
                return !name.endsWith("-info");
            }
        };
    }

    static byte[] readField(InputStream stream) throws IOException {
        int length = 0;
        for (int digit; (digit = stream.read()) != '\n'; length = 10 * length + digit - '0') {
            if (digit < 0) return null;
        }
        return stream.readNBytes(length);
    }

    static void writeField(OutputStream stream, byte[] bytes) throws IOException {
        stream.write((bytes.length + "\n").getBytes(UTF_8));
        stream.write(bytes);
    }
}
