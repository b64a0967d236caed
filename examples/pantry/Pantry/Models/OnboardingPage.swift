import SwiftUI

enum OnboardingPage: CaseIterable {
    case welcome, notes, reminders

    var symbol: String {
        switch self {
        case .welcome: "basket"
        case .notes: "list.bullet"
        case .reminders: "bell"
        }
    }

    var title: LocalizedStringKey {
        switch self {
        case .welcome: "onboarding.1.title"
        case .notes: "onboarding.2.title"
        case .reminders: "onboarding.3.title"
        }
    }

    var message: LocalizedStringKey {
        switch self {
        case .welcome: "onboarding.1.body"
        case .notes: "onboarding.2.body"
        case .reminders: "onboarding.3.body"
        }
    }
}
