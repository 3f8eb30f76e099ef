<?php
// Usage: logins.php PORT (login | logout | check) USER...
// Prints, as JSON, the users who were logged in or out without an error, or who are found to be logged in.

[, $port, $action] = $argv;
ini_set('session.save_handler', 'memcached');
ini_set('session.save_path', "127.0.0.1:$port");
ini_set('memcached.sess_lock_retries', '0');
$cache = new Memcached();
$cache->addServer('127.0.0.1', (int)$port);
$done = [];
foreach (array_slice($argv, 3) as $user) {
    session_id($user);
    if (!@session_start()) continue;
    if ($action === 'login') $_SESSION['user'] = $user;
    $is_logged_in = isset($_SESSION['user']);
    if ($action === 'logout') {
        // session_destroy() does not tell whether its delete failed, so it is repeated.
        @session_destroy();
        $cache->delete("memc.sess.key.$user");
        $succeeded = in_array($cache->getResultCode(), [Memcached::RES_SUCCESS, Memcached::RES_NOTFOUND]);
    } else {
        $succeeded = @session_write_close() && $is_logged_in;
    }
    if ($succeeded) $done[] = $user;
}
echo json_encode($done);
