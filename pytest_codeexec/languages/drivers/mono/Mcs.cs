// Compiles C# for one request after another. compilers/warm.py has the form of requests.
// The entry point that mcs offers to hosts resets the compiler after each.
using System;
using System.Collections.Generic;
using System.IO;
using System.Reflection;
using System.Text;

static class Mcs {
    delegate bool Compiler(string[] words, TextWriter messages);

    static void Main() {
        var folder = Path.GetDirectoryName(typeof(object).Assembly.Location);
        var mcs = Assembly.LoadFrom(Path.Combine(folder, "mcs.exe"));
        var entry = mcs.GetType("Mono.CSharp.CompilerCallableEntryPoint");
        var compile = (Compiler) Delegate.CreateDelegate(typeof(Compiler), entry, "InvokeCompiler");
        Stream requests = Console.OpenStandardInput(), replies = Console.OpenStandardOutput();
        Console.SetOut(Console.Error);
        while (true) Write(replies, Reply(compile, new MemoryStream(Read(requests))));
    }

    static byte[] Reply(Compiler compile, Stream request) {
        var words = new List<string> { "-d:DEBUG", "-r:System.Numerics.dll", "-warn:0", "-out:main.exe" };
        while (request.Position < request.Length) {
            var name = Encoding.UTF8.GetString(Read(request));
            File.WriteAllBytes(name, Read(request));
            words.Add(name);
        }
        if (words.Contains("entry.cs")) words.Add("-main:Codeexec");
        var said = new StringWriter();
        var isBuilt = false;
        try {
            isBuilt = compile(words.ToArray(), said);
        } catch (Exception crash) when (!(crash is OutOfMemoryException || crash is IOException)) {
            said.WriteLine("error CS0584: the compiler crashed: " + crash.Message);
        }
        var reply = new MemoryStream();
        Write(reply, Encoding.UTF8.GetBytes(isBuilt ? "main.exe" : "errors"));
        Write(reply, isBuilt ? File.ReadAllBytes("main.exe") : Encoding.UTF8.GetBytes(said.ToString()));
        return reply.ToArray();
    }

    static byte[] Read(Stream stream) {
        var length = 0;
        for (int digit; (digit = stream.ReadByte()) != '\n'; length = 10 * length + digit - '0') {
            if (digit < 0) Environment.Exit(0);
        }
        return new BinaryReader(stream).ReadBytes(length);
    }

    static void Write(Stream stream, byte[] field) {
        var length = Encoding.UTF8.GetBytes(field.Length + "\n");
        stream.Write(length, 0, length.Length);
        stream.Write(field, 0, field.Length);
    }
}
