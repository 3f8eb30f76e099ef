<?php
// PHP only warns of a session that it could not lock, read or write.
set_error_handler(function ($level, $message) {
    http_response_code(500);
    error_log($message);
});
session_start();
$visits = $_SESSION['visits'] = ($_SESSION['visits'] ?? 0) + 1;
session_write_close();
echo $visits;
