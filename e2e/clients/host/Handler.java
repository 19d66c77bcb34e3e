import java.io.UncheckedIOException;
import java.net.SocketTimeoutException;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** An application's own code: it takes an order, and calls a dependency that a test can slow down, hang or break. */
final class Handler {
    /** The fields are those of lab.Behaviour. Work is in nanoseconds. */
    record Behaviour(long work, boolean hang, boolean fail, boolean timeOut, int failOncePercent) {}

    /** What a handler throws while its dependency fails. */
    static final class DependencyException extends RuntimeException {
        private static final long serialVersionUID = 1;

        DependencyException() {
            super("the payment service did not answer");
        }
    }

    private static final Map<Integer, Handler> BY_ID = new ConcurrentHashMap<>();

    final int id;
    private final Set<Integer> failedOnce = ConcurrentHashMap.newKeySet();
    private volatile Behaviour behaviour;

    private Handler(int id) {
        this.id = id;
    }

    static Handler of(int id) {
        return BY_ID.computeIfAbsent(id, Handler::new);
    }

    void behave(Behaviour next) {
        behaviour = next;
    }

    /** The work comes first, so that it also paces a consumer that fails on one message again and again. */
    void handle(String text) {
        callDependency();
        finish(Order.parse(text));
    }

    void handle(Order order) {
        callDependency();
        finish(order);
    }

    private void callDependency() {
        long end = System.nanoTime() + behaviour.work();
        while (behaviour.hang() || System.nanoTime() < end) {
            LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(behaviour.hang() ? 100 : 10));
        }
    }

    private void finish(Order order) {
        // 37 has no factor in common with 100, so it spreads the failures evenly over consecutive orders.
        boolean unlucky = order.id() * 37 % 100 < behaviour.failOncePercent() && failedOnce.add(order.id());
        if (behaviour.fail() || unlucky) {
            throw new DependencyException();
        }
        if (behaviour.timeOut()) {
            throw new UncheckedIOException(new SocketTimeoutException("no answer for order " + order.id()));
        }
        report("handled", Integer.toString(order.id()));
    }

    void report(String event, String detail) {
        System.out.println("lab-event " + id + " " + event + " " + detail);
    }
}
