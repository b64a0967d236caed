import SwiftUI

enum SettingsPage: CaseIterable {
    case appearance, units, currency, stores, categories, sharing, sounds, widgets
    case backup, storage, privacy, help, feedback, terms, licences

    var title: LocalizedStringKey {
        switch self {
        case .appearance: "Appearance"
        case .units: "Units"
        case .currency: "Currency"
        case .stores: "Favourite stores"
        case .categories: "Categories"
        case .sharing: "Family sharing"
        case .sounds: "Sounds"
        case .widgets: "Widgets"
        case .backup: "Backup"
        case .storage: "Storage"
        case .privacy: "Privacy"
        case .help: "Help"
        case .feedback: "Feedback"
        case .terms: "Terms of use"
        case .licences: "Licences"
        }
    }
}
