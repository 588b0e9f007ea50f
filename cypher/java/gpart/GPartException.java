package gpart;

/** A failure whose message is meant for the user. */
public final class GPartException extends RuntimeException {
    private static final long serialVersionUID = 1;

    GPartException(String message) {
        super(message, null, false, false);
    }
}
