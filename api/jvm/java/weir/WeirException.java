package weir;

import java.util.Objects;

/**
 * A call that Weir refused, or work that failed. If an {@link Operator} threw, that is the cause.
 */
public class WeirException extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** As in C. */
    public enum Status {
        FAILED(1),
        INVALID_ARGUMENT(2),
        NO_MEMORY(3),
        IO_ERROR(4),
        CORRUPT(5),
        UNSUPPORTED(6),
        UNAVAILABLE(7),
        CANCELLED(9),
        DEVICE_FAULT(10),
        TIMED_OUT(11),
        BUSY(12);

        final int code;

        Status(int code) {
            this.code = code;
        }

        static Status of(int code) {
            for (Status status : values()) {
                if (status.code == code) return status;
            }
            return FAILED;
        }
    }

    private final Status status;

    public WeirException(Status status, String message) {
        this(status, message, null);
    }

    /** {@code cause} may be null. */
    public WeirException(Status status, String message, Throwable cause) {
        super(message, cause);
        this.status = Objects.requireNonNull(status, "status");
    }

    public final Status status() {
        return status;
    }

    static WeirException invalid(String message) {
        return new WeirException(Status.INVALID_ARGUMENT, message);
    }
}
