import java.sql.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.stream.IntStream;

/** Does what a JDBC tool does, and prints what it sees. The arguments are the URL and a query that never ends. */
public class JdbcTour {
    public static void main(String[] arguments) throws Exception {
        try (Connection connection = DriverManager.getConnection(arguments[0], "tester", "unused");
                Statement statement = connection.createStatement()) {
            DatabaseMetaData about = connection.getMetaData();
            System.out.println("product: " + about.getDatabaseProductName() + " " + about.getDatabaseProductVersion());
            print("tables", about.getTables(null, "shop", "%", null), 3, 4);
            print("columns", about.getColumns(null, "shop", "orders", "%"), 4, 6);
            print("keys", about.getPrimaryKeys(null, "shop", "orders"), 4);

            connection.setSchema("shop");
            PreparedStatement prepared = connection.prepareStatement("SELECT * FROM orders WHERE id >= ? ORDER BY id");
            prepared.setInt(1, 2);
            print("rows", prepared.executeQuery());
            print("values", statement.executeQuery(
                    "SELECT 1.1F, TIMESTAMP '2024-01-02 03:04:05.12', INTERVAL '1-2' YEAR TO MONTH, map(1, 'a'), NULL"));
            statement.execute("SET TIME ZONE 'Asia/Tokyo'");
            statement.execute("CREATE TEMPORARY VIEW types AS SELECT true, 1Y, 2S, 3L, 1e300, " + "9".repeat(30) + ".5,"
                    + " TIMESTAMP '1969-12-31 14:59:59.999999Z', TIMESTAMP_NTZ '2024-01-02 03:04:05', DATE '1969-12-31',"
                    + " INTERVAL '-1 02:03:04.5' DAY TO SECOND, make_interval(1, 2), array('a', NULL), struct(1 AS n),"
                    + " parse_json('[1]'), 'a' COLLATE UTF8_LCASE, repeat('long', 4)");
            print("types", statement.executeQuery("SELECT types.* FROM VALUES true, false AS t(found)"
                    + " LEFT JOIN types ON found ORDER BY found DESC"));
            print("padded", statement.executeQuery("SELECT * FROM store.labels"));
            print("none", statement.executeQuery("SELECT * FROM orders WHERE id > 9"));

            System.out.println("streamed: " + count(statement.executeQuery("SELECT id FROM range(2500)")));
            // These rows come in pages that are cut short.
            System.out.println("wide: " + count(statement.executeQuery("SELECT repeat('x', 500000) FROM range(100)")));

            printFailure("error", statement, "SELECT * FROM nowhere");
            ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();
            timer.schedule(() -> { statement.cancel(); return null; }, 1, TimeUnit.SECONDS);
            timer.shutdown();
            printFailure("cancel", statement, arguments[1]);
            statement.setQueryTimeout(1);
            printFailure("timeout", statement, arguments[1]);
        }
    }

    /** Prints the given columns, or else all. */
    static void print(String label, ResultSet rows, int... columns) throws SQLException {
        if (columns.length == 0) {
            columns = IntStream.rangeClosed(1, rows.getMetaData().getColumnCount()).toArray();
        }
        List<List<Object>> table = new ArrayList<>();
        while (rows.next()) {
            List<Object> row = new ArrayList<>();
            for (int column : columns) {
                Object value = rows.getObject(column);
                row.add(value instanceof byte[] bytes ? HexFormat.of().formatHex(bytes) : value);
            }
            table.add(row);
        }
        System.out.println(label + ": " + table);
    }

    static int count(ResultSet rows) throws SQLException {
        int count = 0;
        while (rows.next()) {
            count++;
        }
        return count;
    }

    static void printFailure(String label, Statement statement, String sql) {
        try {
            statement.execute(sql);
        } catch (SQLException failure) {
            System.out.println(label + ": " + (failure instanceof SQLTimeoutException ? "timed out" : failure.getSQLState()));
        }
    }
}
