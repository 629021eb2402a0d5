import java.sql.*;

/** For clients.py: reads every value of a query twice, and prints the rows, a checksum and the better time. */
public class Fetch {
    public static void main(String[] arguments) throws Exception {
        try (Connection connection = DriverManager.getConnection(arguments[0], "bench", "unused");
                Statement statement = connection.createStatement()) {
            statement.setFetchSize(Integer.parseInt(arguments[2]));
            long rows = 0, checksum = 0, best = Long.MAX_VALUE;
            for (int run = 0; run < 2; run++) {
                long started = System.nanoTime();
                ResultSet result = statement.executeQuery(arguments[1]);
                int width = result.getMetaData().getColumnCount();
                for (rows = checksum = 0; result.next(); rows++) {
                    long hash = 0;
                    for (int column = 1; column <= width; column++) {
                        hash = 31 * hash + result.getObject(column).hashCode();
                    }
                    checksum += hash;
                }
                best = Math.min(best, System.nanoTime() - started);
            }
            System.out.println(rows + " " + checksum + " " + best / 1e9);
        }
    }
}
