package edgeflow;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;

/**
 * The JNI libraries that a released jar carries. Android loads the app's own library and never
 * reaches this class, which uses parts of Java that its older versions lack.
 */
final class BundledLibrary {
  private BundledLibrary() {}

  /** Loads this system's library, after the search of java.library.path ended in {@code absent}. */
  static void load(String name, UnsatisfiedLinkError absent) {
    String target = system() + "-" + processor();
    String file = System.mapLibraryName(name);
    String resource = "native/" + target + "/" + file;
    try (InputStream library = BundledLibrary.class.getResourceAsStream(resource)) {
      if (library == null) {
        throw failure("the jar has no library for " + target, absent);
      }
      loadCopy(library, file);
    } catch (IOException error) {
      throw failure("cannot unpack " + file + " into java.io.tmpdir", error);
    }
  }

  /** A system loads only real files. No other user can write to the copy's folder. */
  private static void loadCopy(InputStream library, String file) throws IOException {
    File folder = Files.createTempDirectory("edgeflow").toFile();
    File copy = new File(folder, file);
    try {
      Files.copy(library, copy.toPath());
      System.load(copy.getAbsolutePath());
    } catch (UnsatisfiedLinkError error) {
      throw failure("cannot load " + file + " from java.io.tmpdir", error);
    } finally {
      // Windows refuses this while the library is loaded, so there the copy stays.
      copy.delete();
      folder.delete();
    }
  }

  private static String system() {
    String name = System.getProperty("os.name");
    if (name.startsWith("Windows")) {
      return "windows";
    }
    if (name.startsWith("Mac")) {
      return "macos";
    }
    return name.equals("Linux") ? "linux" : name;
  }

  private static String processor() {
    String name = System.getProperty("os.arch");
    switch (name) {
      case "amd64":
        return "x86_64";
      case "aarch64":
        return "arm64";
      case "arm":
        return "armv7";
      default:
        return name;
    }
  }

  private static UnsatisfiedLinkError failure(String problem, Throwable cause) {
    UnsatisfiedLinkError error =
        new UnsatisfiedLinkError("edgeflow: " + problem + " (" + cause.getMessage() + ")");
    error.initCause(cause);
    return error;
  }
}
