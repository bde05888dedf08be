package edgeflow;

import java.util.Objects;

/** One turn of a conversation. */
public final class Message {
  /** "system", "user" or "assistant". */
  public final String role;

  public final String content;

  public Message(String role, String content) {
    if (role.indexOf('\0') >= 0) {
      throw EdgeflowException.badInput("a role cannot hold a NUL");
    }
    this.role = role;
    this.content = Objects.requireNonNull(content);
  }
}
