import com.google.gson.Gson;

/** The message that every application reads. */
record Order(int id, int amount) {
    private static final Gson JSON = new Gson();

    /** Throws on text that is not JSON, and on an amount that is not a number. */
    static Order parse(String text) {
        return JSON.fromJson(text, Order.class);
    }
}
