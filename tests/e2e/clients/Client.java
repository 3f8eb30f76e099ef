// Usage: Client.java (text | binary) PORT. See test_clients.py.

import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Scanner;
import net.spy.memcached.BinaryConnectionFactory;
import net.spy.memcached.CASResponse;
import net.spy.memcached.DefaultConnectionFactory;
import net.spy.memcached.MemcachedClient;

public class Client {
  static void check(boolean condition, String what) {
    if (!condition) throw new IllegalStateException(what);
  }

  static void work(MemcachedClient cache, String key) throws Exception {
    Map<String, Object> items = new HashMap<>();
    for (int i = 0; i < 60; i++) items.put(key + ":" + i, "v".repeat(400 * i));
    items.forEach((name, value) -> cache.set(name, 0, value));
    check(cache.getBulk(items.keySet()).equals(items), "getBulk");
    check(cache.incr(key, 1, 10) == 10 && cache.incr(key, 5) == 15, "incr");
    long token = cache.gets(key).getCas();
    check(cache.cas(key, token, "a") == CASResponse.OK && cache.cas(key, token, "b") == CASResponse.EXISTS, "cas");
    check(!cache.add(key, 0, "c").get() && cache.touch(key, 100).get() && cache.get(key).equals("a"), "add, touch");
    check(cache.delete(key).get() && cache.get(key) == null, "delete");
    check(cache.getStats().values().iterator().next().containsKey("pid"), "stats");
  }

  public static void main(String[] arguments) throws Exception {
    MemcachedClient cache = new MemcachedClient(
        arguments[0].equals("binary") ? new BinaryConnectionFactory() : new DefaultConnectionFactory(),
        List.of(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[1]))));
    for (Scanner lines = new Scanner(System.in); lines.hasNextLine();) {
      try {
        work(cache, lines.nextLine());
        System.out.println("ok");
      } catch (Exception error) {
        System.out.println(error.toString().replace('\n', ' '));
      }
    }
    cache.shutdown();
  }
}
