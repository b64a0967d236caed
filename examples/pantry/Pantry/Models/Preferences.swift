import Foundation
import Observation

@Observable
final class Preferences {
    private let defaults = UserDefaults.standard

    var dailyReminder = UserDefaults.standard.bool(forKey: "daily_reminder") {
        didSet {
            defaults.set(dailyReminder, forKey: "daily_reminder")
        }
    }

    var sortByName = UserDefaults.standard.bool(forKey: "sort_by_name") {
        didSet {
            defaults.set(sortByName, forKey: "sort_by_name")
        }
    }
}
