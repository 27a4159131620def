// Package kafkaconnect has the checks that run on Kafka Connect: Debezium on two workers, and a move from
// Apache Kafka with MirrorMaker 2. Its pom.xml names their jars, which no other check needs.
package kafkaconnect
