// service ROUNDS: a threaded program as people write them in C++. Most of its time is in libstdc++ and
// the C library, under several levels of templates.
#include <algorithm>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <regex>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace service {

class Mailbox {
	std::mutex mutex;
	std::condition_variable changed;
	std::deque<std::string> messages;

public:
	void put(std::string message)
	{
		std::unique_lock<std::mutex> lock(mutex);
		changed.wait(lock, [&] { return messages.size() < 8; });
		messages.push_back(std::move(message));
		changed.notify_all();
	}

	std::string take()
	{
		std::unique_lock<std::mutex> lock(mutex);
		changed.wait(lock, [&] { return !messages.empty(); });
		std::string message = std::move(messages.front());
		messages.pop_front();
		changed.notify_all();
		return message;
	}
};

struct Stage {
	virtual ~Stage() = default;
	virtual size_t handle(const std::string &message) = 0;
};

struct Averages : Stage {
	size_t handle(const std::string &message) override
	{
		std::istringstream in(message);
		std::map<std::string, std::vector<double>> readings;
		std::string name;
		for (double value; in >> name >> value;)
			readings[name].push_back(value);
		for (auto &[sensor, values] : readings)
			std::sort(values.begin(), values.end());
		return readings.size();
	}
};

struct Alarms : Stage {
	std::regex pattern{ "sensor[0-9]*7 +9[0-9]\\.[0-9]+" };

	size_t handle(const std::string &message) override
	{
		return std::distance(std::sregex_iterator(message.begin(), message.end(), pattern), std::sregex_iterator());
	}
};

void produce(Mailbox &mailbox, int rounds)
{
	for (int round = 0; round < rounds; round++) {
		std::ostringstream out;
		for (int line = 0; line < 200; line++)
			out << "sensor" << (line * 31 + round) % 50 << ' ' << (line * 7919 + round) % 10000 / 100.0 << '\n';
		mailbox.put(out.str());
	}
}

void consume(Mailbox &mailbox, int rounds, size_t &total)
{
	std::unique_ptr<Stage> stages[] = { std::make_unique<Averages>(), std::make_unique<Alarms>() };
	for (int round = 0; round < rounds; round++) {
		std::string message = mailbox.take();
		for (auto &stage : stages)
			total += stage->handle(message);
	}
}

}

int main(int argc, char **argv)
{
	int rounds = argc > 1 ? atoi(argv[1]) : 100;
	service::Mailbox mailbox;
	size_t totals[2] = {};
	std::thread threads[] = { std::thread(service::produce, std::ref(mailbox), 2 * rounds),
				  std::thread(service::consume, std::ref(mailbox), rounds, std::ref(totals[0])),
				  std::thread(service::consume, std::ref(mailbox), rounds, std::ref(totals[1])) };
	for (auto &thread : threads)
		thread.join();
	return totals[0] + totals[1] == 0;
}
