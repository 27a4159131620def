// Package operator defines Quorlog's own APIs, for what an operator needs and
// Kafka's protocol lacks. They travel over the Kafka port, and each has a key
// of its own, so whatever guards an API guards these too.
// It has only their messages, for those who ask and those who answer, and no state.
//
// A question and its answer are JSON, inside an ordinary Kafka frame:
//
//	request   timeout_ms INT32, question BYTES, batches BYTES
//	response  error_code INT16, error_message NULLABLE_STRING, answer BYTES
package operator
