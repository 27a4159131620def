package kafka

// How a connection puts questions to the coordinators, which live on the engine's goroutine.

import "slices"

// askOnce puts a question to the node's coordinators of one kind, which with reaches.
func askOnce[N, Q, R any](c *connection, with func(func(N)) bool, question Q, ask func(N, Q, func(R))) (answer R, err error) {
	answered := make(chan R, 1)
	if !with(func(n N) { ask(n, question, func(r R) { answered <- r }) }) {
		return answer, errNodeStopped
	}
	return await(c, answered)
}

func await[R any](c *connection, answered <-chan R) (answer R, err error) {
	select {
	case answer = <-answered:
		return answer, nil
	case <-c.ctx.Done():
		return answer, c.ctx.Err()
	}
}

// keysPerTurn keeps a request about very many groups or ids from holding up the engine.
const keysPerTurn = 1000

// askEach asks about each key once, however often it is named.
func askEach[N, Q, R any](c *connection, with func(func(N)) bool, questions []Q, id func(Q) string, ask func(N, Q, func(R))) (all []R, err error) {
	questions, _ = distinct(questions, id)
	for some := range slices.Chunk(questions, keysPerTurn) {
		answers, err := askOnce(c, with, some, func(n N, some []Q, done func([]R)) {
			answers, left := make([]R, len(some)), len(some)
			for i, question := range some {
				ask(n, question, func(answer R) {
					if answers[i], left = answer, left-1; left == 0 {
						done(answers)
					}
				})
			}
		})
		if err != nil {
			return nil, err
		}
		all = append(all, answers...)
	}
	return all, nil
}
