<?php
// Usage: client.php (text | binary | sessions) PORT. See test_clients.py, and test_login.py for PASSWORD.

function check(bool $condition, string $what): void {
    if (!$condition) throw new Exception($what);
}

function use_cache(Memcached $cache, string $key): void {
    $items = [];
    for ($i = 0; $i < 60; $i++) $items["$key:$i"] = ['number' => $i, 'text' => str_repeat('é', 50 * $i)];
    check($cache->setMulti($items), 'setMulti: ' . $cache->getResultMessage());
    check($cache->getMulti([...array_keys($items), 'absent']) == $items, 'getMulti');
    check($cache->set($key, 10) && $cache->increment($key, 5) === 15, 'increment');
    $token = $cache->get($key, null, Memcached::GET_EXTENDED)['cas'];
    check($cache->cas($token, $key, 'a') && !$cache->cas($token, $key, 'b'), 'cas');
    check(!$cache->add($key, 'c') && $cache->touch($key, 100) && $cache->get($key) === 'a', 'add, touch');
    check($cache->delete($key) && $cache->get($key) === false, 'delete');
    check(current($cache->getStats())['pid'] > 0 && current($cache->getVersion()) === '1.6.18', 'stats');
}

// Each start takes the session's lock, and each close gives it back.
function use_sessions(Memcached $cache, string $key): void {
    for ($visit = 1; $visit <= 3; $visit++) {
        for ($user = 0; $user < 12; $user++) {
            session_id("$key$user");
            check(@session_start(), 'session_start');
            $visits = $_SESSION['visits'] = ($_SESSION['visits'] ?? 0) + 1;
            $is_locked = $cache->get("memc.sess.key.lock.$key$user") !== false;
            check(@session_write_close() && $visits === $visit && $is_locked, 'a locked session');
        }
    }
}

[, $mode, $port] = $argv;
$cache = new Memcached();
$cache->setOption(Memcached::OPT_BINARY_PROTOCOL, $mode === 'binary');
if (getenv('PASSWORD')) $cache->setSaslAuthData('app', getenv('PASSWORD'));
$cache->addServer('127.0.0.1', (int)$port);
ini_set('session.save_handler', 'memcached');
ini_set('session.save_path', "127.0.0.1:$port");
while ($line = fgets(STDIN)) {
    try {
        ($mode === 'sessions' ? 'use_sessions' : 'use_cache')($cache, trim($line));
        fwrite(STDOUT, "ok\n");
    } catch (Exception $error) {
        fwrite(STDOUT, $error->getMessage() . "\n");
    }
}
